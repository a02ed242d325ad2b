package integration

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

var (
	examplesFence     = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")
	examplesDirective = regexp.MustCompile(`(?m)^\s+wordpress_mcp( \{)?$`)
	examplesVariable  = regexp.MustCompile(`\{(?:env\.|\$)(\w+)`)
	examplesPath      = regexp.MustCompile(`/etc/caddy/[\w./-]+`)
)

// examplesAll finds the project's Caddyfiles, and those in its manual however their blocks are labelled.
// The guides have tests of their own.
func examplesAll(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, pattern := range []string{"caddyfile-examples/*addyfile", "packaging/*addyfile", "packaging/*/*addyfile", "*.md", "*/*.md", "docs/reference/*.md"} {
		paths, _ := filepath.Glob(filepath.Join(rig.Checkout(t), pattern))
		for _, path := range paths {
			name, _ := filepath.Rel(rig.Checkout(t), path)
			text := examplesRead(t, name)
			if filepath.Ext(name) != ".md" {
				files[name] = text
				continue
			}
			for i, block := range examplesFence.FindAllStringSubmatch(text, -1) {
				if strings.EqualFold(block[1], "caddyfile") || examplesDirective.MatchString(block[2]) {
					files[fmt.Sprint(name, ", block ", i+1)] = block[2]
				}
			}
		}
	}
	return files
}

func TestExamplesAndTheManualsCaddyfilesLoad(t *testing.T) {
	t.Parallel()
	files := examplesAll(t)
	if files["caddyfile-examples/simple.caddyfile"] == "" || files["docs/plugins.md, block 1"] == "" {
		t.Fatalf("some Caddyfiles were not found among these %d", len(files))
	}
	// A certificate with its key serves as any file that a Caddyfile names: a CA, a secret or a prompt too.
	var pem []byte
	for _, path := range []string{rig.CAFile(t), strings.TrimSuffix(rig.CAFile(t), "crt") + "key"} {
		part, err := os.ReadFile(path)
		rig.Equal(t, "the error", err, nil)
		pem = append(pem, part...)
	}
	anyFile := examplesWrite(t, "any.pem", string(pem))
	for name, text := range files {
		// Only FrankenPHP's build has php_server.
		text = strings.ReplaceAll(text, "\tphp_server\n", "\tphp_fastcgi unix//run/php/php-fpm.sock\n")
		if out := examplesValidate(t, examplesPath.ReplaceAllString(text, anyFile)); out.Code != 0 {
			t.Errorf("%s does not load: %s", name, out.Stderr)
		}
	}
}

// examplesValidate adapts a Caddyfile and provisions all but its logs, which would be opened.
func examplesValidate(t *testing.T, text string) rig.Output {
	t.Helper()
	env := append(os.Environ(), "XDG_DATA_HOME="+rig.TempDir(t, "data"))
	for _, variable := range examplesVariable.FindAllStringSubmatch(text, -1) {
		value := "a-value-that-is-long-enough"
		if strings.Contains(variable[1], "REDIS_URL") {
			value = "redis://127.0.0.1:1"
		} else if strings.HasSuffix(variable[1], "_URL") {
			value = "https://127.0.0.1:1/hook"
		}
		env = append(env, variable[1]+"="+value)
	}
	caddy := func(input string, args ...string) rig.Output {
		cmd := exec.Command(rig.Binary(t), append(args, "--config", "-")...)
		cmd.Env, cmd.Stdin = env, strings.NewReader(input)
		return rig.Run(t, cmd)
	}
	adapted := caddy(text, "adapt", "--adapter", "caddyfile")
	var config map[string]jsontext.Value
	if adapted.Code != 0 {
		return adapted
	}
	rig.Equal(t, "the error", json.Unmarshal([]byte(adapted.Stdout), &config), nil)
	delete(config, "logging")
	whole, err := json.Marshal(config)
	rig.Equal(t, "the error", err, nil)
	return caddy(string(whole), "validate")
}
