package integration

import (
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// guideDomain stands for example.com.
const guideDomain = "guide.localhost"

var (
	guideAddress = regexp.MustCompile(`(?m)^(\S*` + guideDomain + `:\d+.*\{)$`)
	guideOutside = regexp.MustCompile(`\b[a-z0-9-]+\.(com|net|org|ai|io|dev)\b`)
	// guideCopied is what a reader copies from a command's output, by its name in later commands.
	guideCopied = map[string]*regexp.Regexp{
		"$WPMCP_TOKEN":  regexp.MustCompile(`(?m)^Token +(\S+)`),
		"CONNECTION_ID": regexp.MustCompile(`(?m)^ID +(\S+)$`),
		"SET_ID":        regexp.MustCompile(`\b(set_\w{8,})`),
	}
)

// guideShell types each user's application password when a command asks, and keeps curl on loopback.
const guideShell = `set -euo pipefail
caddy() {
	local password=PASSWORD_none
	if [[ "$*" =~ --user\ ([a-z]+) ]]; then password=PASSWORD_${BASH_REMATCH[1]}; fi
	"$CADDY" "$@" <<<"${!password-}"
}
curl() { command curl -q -sS --fail --noproxy '*' --connect-to ::127.0.0.1: --cacert "$SSL_CERT_FILE" "$@"; }
`

// guideReader follows a page of docs/guides as its reader would, on a node of the test's.
type guideReader struct {
	t    *testing.T
	node *rig.Node
	env  []string
	// others are the sites that the node serves beside its own.
	others []*rig.Site
	// fill has what the test puts in place of the page's words.
	fill map[string]string
	// sites is the part of the Caddyfile that serves WordPress.
	sites string
	// left has the code blocks that have not been run, by heading.
	left map[string][][]string
}

// guide is a page of docs/guides, and the steps that follow it and check what came of them.
type guide struct {
	name  string
	steps func(*testing.T, *guideReader)
}

// followOn fails if the steps leave any of the page's code blocks unrun. env is the node's.
func (g guide) followOn(t *testing.T, node *rig.Node, env []string, others ...*rig.Site) {
	t.Helper()
	t.Log("following", g.name)
	site := node.Site
	r := &guideReader{t: t, node: node, env: env, others: others, left: map[string][][]string{}, fill: map[string]string{
		"example.com": fmt.Sprint(guideDomain, ":", site.Port), "{host}": "{hostport}", exampleOffice[0]: exampleOffice[1],
		"/var/www/wordpress": site.Root, "unix//run/php/php-fpm.sock": site.FastCGI, "/etc/caddy": node.Dir,
		"--user admin": "--user " + site.Admin.Login, "--user editor": "--user " + site.Editor.Login,
		"/var/lib/caddy/.local/share": filepath.Join(node.Dir, "data"),
	}}
	r.sites = r.localise(examplesRead(t, "caddyfile-examples", "simple.caddyfile"))
	for section := range strings.SplitSeq(examplesRead(t, "docs", "guides", g.name), "\n## ") {
		if blocks := examplesFence.FindAllStringSubmatch(section, -1); blocks != nil {
			heading, _, _ := strings.Cut(section, "\n")
			r.left[heading] = blocks
		}
	}
	g.steps(t, r)
	for heading := range r.left {
		t.Errorf("the test did not follow %q in %s", heading, g.name)
	}
}

// follow loads each Caddyfile and runs each command under a heading, and returns what the commands printed.
func (r *guideReader) follow(heading string) (printed string) {
	r.t.Helper()
	blocks := r.left[heading]
	if blocks == nil {
		r.t.Fatalf("the guide has no code under %q", heading)
	}
	delete(r.left, heading)
	reloads := slices.ContainsFunc(blocks, func(block []string) bool { return strings.Contains(block[2], "caddy reload") })
	for _, block := range blocks {
		text := r.localise(block[2])
		switch {
		case block[1] == "caddyfile" && reloads:
			r.node.Configure(r.config(text))
		case block[1] == "caddyfile":
			r.node.Reload(r.config(text))
			r.awaitCertificates()
		case block[1] == "sh":
			printed += r.run(text)
		default:
			r.t.Fatalf("the test cannot run a block of %q", block[1])
		}
	}
	return printed
}

// config makes a Caddyfile of a block. One that serves no WordPress is an addition to the guide's last one that did.
func (r *guideReader) config(block string) rig.Config {
	if strings.Contains(block, "php_fastcgi") {
		r.sites = block
	} else {
		block += r.sites
	}
	return rig.Config{File: guideAddress.ReplaceAllString(block, "https://$1"), Env: r.env}
}

// localise fills in the test's own hosts, paths and ids, the longest first, and refuses a text that still names another host.
func (r *guideReader) localise(text string) string {
	r.t.Helper()
	var pairs [][]string
	for word, value := range r.fill {
		pairs = append(pairs, []string{word, value})
	}
	slices.SortFunc(pairs, func(a, b []string) int { return len(b[0]) - len(a[0]) })
	text = strings.NewReplacer(slices.Concat(pairs...)...).Replace(text)
	if host := guideOutside.FindString(text); host != "" {
		r.t.Fatalf("the test has no listener of its own for %s in:\n%s", host, text)
	}
	return text
}

func (r *guideReader) run(commands string) string {
	r.t.Helper()
	caddy, site := r.node.Command(), r.node.Site
	shell := exec.Command("bash", "-c", guideShell+commands)
	shell.Dir = caddy.Dir
	shell.Env = append(slices.Clone(caddy.Env), "CADDY="+caddy.Path, "CADDY_ADMIN="+r.node.Admin,
		"PASSWORD_"+site.Admin.Login+"="+site.Admin.AppPassword, "PASSWORD_"+site.Editor.Login+"="+site.Editor.AppPassword)
	printed := rig.Run(r.t, shell).OK().Stdout
	for word, pattern := range guideCopied {
		if match := pattern.FindStringSubmatch(printed); match != nil {
			r.fill[word] = match[1]
		}
	}
	return printed
}

// agent has the token that the guide's commands printed last.
func (r *guideReader) agent() rig.Client { return r.node.Client().Bearer(r.fill["$WPMCP_TOKEN"]) }

// awaitCertificates waits for those of the node's sites, which Caddy issues in the background.
func (r *guideReader) awaitCertificates() {
	for _, site := range append(r.others, r.node.Site) {
		client := r.node.Client().On(site.URL)
		rig.Eventually(r.t, "the certificate of "+site.URL, func() bool {
			_, err := client.Try(rig.NewRequest(r.t, http.MethodGet, site.URL+"/license.txt", nil))
			return err == nil
		})
	}
}
