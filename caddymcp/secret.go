package caddymcp

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"
)

var globalPlaceholder = regexp.MustCompile(`\{(env|file|system)\.[^{}]+\}`)

// expandSecret fills in {env.*} and {file.*}. Its errors quote the placeholder and never a value.
func expandSecret(option, text string) (_ string, err error) {
	replacer := caddy.NewReplacer()
	text = globalPlaceholder.ReplaceAllStringFunc(text, func(placeholder string) string {
		// Editors add a line end, and some a byte order mark.
		value := strings.TrimSpace(strings.TrimPrefix(replacer.ReplaceAll(placeholder, ""), "\ufeff"))
		if value == "" {
			err = fmt.Errorf("%s: %s is empty; set the variable, or check that Caddy can read the file", option, placeholder)
		}
		return value
	})
	return text, err
}

var secretPlaceholder = regexp.MustCompile(`\{(env|file)\.[^{}]+\}`)

var variableName = regexp.MustCompile(`^(\$?\{[^{}]+\}|\$[A-Z][A-Z0-9_]*)$`)

// namesASecret reports whether a text that is no placeholder was meant as one. Taken as the secret, it could be guessed.
func namesASecret(text string) bool {
	_, err := os.Stat(text)
	return !secretPlaceholder.MatchString(text) && (err == nil || variableName.MatchString(text))
}

// url.Parse refuses a placeholder's braces.
var urlPassword = regexp.MustCompile(`://[^:@]*:(.*)@|[?&]password=([^&]*)`)

// warnIfWritten names an option whose secret is no placeholder. Caddy serves its configuration as it is written, and a
// module cannot change that.
func (a *App) warnIfWritten(option string, secrets ...string) {
	if slices.ContainsFunc(secrets, func(secret string) bool { return secret != "" && !secretPlaceholder.MatchString(secret) }) {
		a.log.Warn("a secret that is written out, or given as {$NAME}, shows in Caddy's /config/ and autosave file; write {env.NAME} or {file./path}",
			zap.String("option", option))
	}
}

func (a *App) warnOfWrittenSecrets() {
	a.warnIfWritten("secret", a.Secrets...)
	if r := a.Redis; r != nil {
		a.warnIfWritten("store redis", r.Password, r.SentinelPassword)
		if found := urlPassword.FindStringSubmatch(r.URL); found != nil {
			a.warnIfWritten("store redis", found[1:]...)
		}
	}
}

func (h *Handler) warnOfWrittenSecrets() {
	if h.OAuth != nil {
		for _, client := range h.OAuth.Clients {
			h.app.warnIfWritten("oauth client", client.Secret)
		}
	}
	for _, server := range h.Servers {
		h.app.warnIfWritten("server header", slices.Collect(maps.Values(server.Headers))...)
	}
}

func checkSecret(secret string) error {
	const shortest = 16
	if len(secret) < shortest {
		return fmt.Errorf("a secret needs at least %d characters: make one with `openssl rand -base64 32`", shortest)
	}
	return nil
}

// loadSecrets gives the node the configured secrets, or else the embedded store's own.
func (a *App) loadSecrets() error {
	secrets := a.allSecrets()
	if len(secrets) == 0 {
		own, err := ownSecret(a.ownSecretFile())
		if err != nil {
			return err
		}
		secrets = []string{own}
	}
	a.shared.node.Keys.SetSecrets(secrets[0], secrets[1:]...)
	return nil
}

func (a *App) ownSecretFile() string { return a.shared.path + ".secret" }

// allSecrets takes the embedded store's own secret for an old one, so that a `secret` which is added later strands nothing.
func (a *App) allSecrets() []string {
	if a.Redis == nil {
		if own, err := readSecret(a.ownSecretFile()); err == nil && !slices.Contains(a.secrets, own) {
			return append(slices.Clone(a.secrets), own)
		}
	}
	return a.secrets
}

// checkRotation refuses a reload after which the store would not open. A first start goes ahead, since the sites must be served.
func (a *App) checkRotation(ctx context.Context) error {
	if running := a.shared.running(); running == nil || slices.Equal(running.secrets, a.secrets) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	secrets := append(slices.Clone(a.allSecrets()), "") // With none, one would be made up, which opens nothing either.
	if a.shared.node.Keys.Accepts(ctx, secrets[0], secrets[1:]...) != nil {
		return errors.New("secret: the store is sealed with another one, so no token, history or record could be read. " +
			"Name both, as `secret NEW OLD`, and leave the old one out only when every node has run with that")
	}
	return nil
}

// noteRotation says what outlasts an old secret.
func (a *App) noteRotation() {
	const backups = "An export from before this needs the old secret to be imported into an empty store: keep it as long as those, or export anew"
	if len(a.secrets) > 1 {
		a.log.Warn("`secret` names an old secret, which can be left out when every node has run with both. " + backups)
	}
	if len(a.secrets) > 0 && len(a.allSecrets()) > len(a.secrets) {
		a.log.Warn("`secret` takes over from the store's own, which opens the store until its file is removed. "+backups, zap.String("file", a.ownSecretFile()))
	}
}

// ownSecret reads the secret at path, and first makes one if there is none.
func ownSecret(path string) (string, error) {
	secret, err := readSecret(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = writeSecret(path); err == nil || errors.Is(err, fs.ErrExist) {
			return readSecret(path)
		}
	}
	return secret, err
}

func readSecret(path string) (string, error) {
	secret, err := os.ReadFile(filepath.Clean(path))
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(string(secret))
	if checkSecret(text) != nil {
		return "", fmt.Errorf("%s is empty or cut short; put back your copy of it, or delete it if the store holds nothing yet", path)
	}
	return text, nil
}

// writeSecret links a finished file into place, so that a crash leaves no half of one, and none is ever replaced.
func writeSecret(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".secret") // mode 0600
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(rand.Text() + rand.Text() + "\n")
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Link(file.Name(), path)
}
