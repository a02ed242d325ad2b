package caddymcp

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/caddyserver/caddy/v2"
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

// hidden refuses a secret that is written out. Caddy serves its configuration to whatever can reach the admin
// endpoint, which PHP on the same host can, and saves it to disk. The error does not quote the secret.
func hidden(option string, secrets ...string) error {
	for _, secret := range secrets {
		if secret != "" && !secretPlaceholder.MatchString(secret) {
			return fmt.Errorf("%s: a secret that is written out, or given as {$NAME}, would show in Caddy's /config/; "+
				"put it in a variable or a file, and write {env.NAME} or {file./path}", option)
		}
	}
	return nil
}

// url.Parse refuses a placeholder's braces.
var urlPassword = regexp.MustCompile(`://[^:@]*:(.*)@|[?&]password=([^&]*)`)

// hiddenInURL is hidden for a URL's password.
func hiddenInURL(option, url string) error {
	if found := urlPassword.FindStringSubmatch(url); found != nil {
		return hidden(option+": the URL's password", found[1:]...)
	}
	return nil
}

func checkSecret(secret string) error {
	const shortest = 16
	if len(secret) < shortest {
		return fmt.Errorf("a secret needs at least %d characters: make one with `openssl rand -base64 32`", shortest)
	}
	return nil
}

// ownSecret reads the secret at path, and first makes one if there is none.
func ownSecret(path string) (string, error) {
	secret, err := os.ReadFile(filepath.Clean(path))
	if errors.Is(err, fs.ErrNotExist) {
		if err = writeSecret(path); err == nil || errors.Is(err, fs.ErrExist) {
			secret, err = os.ReadFile(filepath.Clean(path))
		}
	}
	if err != nil {
		return "", err
	}
	text := strings.TrimSpace(string(secret))
	if err := checkSecret(text); err != nil {
		return "", fmt.Errorf("%s: %w", path, err)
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
