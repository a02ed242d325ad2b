package rig

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// Config is a node's Caddyfile, in parts. Each part is any number of lines. The values of `secret` and of Redis's
// passwords may be written out: the rig moves them to files.
type Config struct {
	// Global holds global options, and App the body of the global wordpress_mcp option.
	Global, App string
	// Options is the body of the wordpress_mcp directive.
	Options string
	// Block is the rest of the site's block. The default is [Site.Block].
	Block string
	// Plain leaves the directive out.
	Plain bool
	// File is a whole Caddyfile, in place of Options, Block and Plain. It may begin with global options.
	File string
	// Env holds NAME=value pairs for the server and its commands. A reload does not change the server's.
	Env []string
}

var (
	globalBlock = regexp.MustCompile(`(?s)^(?:\s*#[^\n]*\n)*\s*\{[ \t]*\n`)
	adminOption = regexp.MustCompile(`(?m)^\s*admin ([^\s|]+)`)
)

// caddyfile puts the parts together, with the global options that keep a node on loopback and to itself.
func (n *Node) caddyfile(c Config) string {
	file := c.File
	if file == "" {
		directive := section("wordpress_mcp", c.Options)
		if c.Plain {
			directive = ""
		}
		file = section(n.Site.Address(), directive+cmp.Or(c.Block, n.Site.Block()))
	}
	if !globalBlock.MatchString(file) {
		file = "{\n}\n" + file
	}

	global := c.Global + "\n"
	if c.App != "" {
		global += section("wordpress_mcp", c.App)
	}
	n.Admin = "unix/" + n.Dir + "/admin.sock"
	if own := adminOption.FindStringSubmatch(global + file); own != nil {
		n.Admin = own[1]
	} else {
		global += "admin " + n.Admin + "\n"
	}
	global += fmt.Sprintf("default_bind %s\nauto_https disable_redirects\nlocal_certs\nskip_install_trust\n", n.IP)
	if strings.Contains(file, "https://") {
		global += section("pki", section("ca local", section("root", "cert "+n.authority.certFile+"\nkey "+n.authority.keyFile)))
	}
	opening := globalBlock.FindString(file)
	return n.hideSecrets(opening + global + file[len(opening):])
}

var (
	secretOption = regexp.MustCompile(`(?m)^[ \t]*(secret|password|sentinel_password) .+$|\brediss?://\S+@\S+`)
	optionValue  = regexp.MustCompile(`"[^"]*"|\S+`)
)

// hideSecrets moves those that a test wrote out into files, where the gateway requires them to be.
func (n *Node) hideSecrets(file string) string {
	return secretOption.ReplaceAllStringFunc(file, func(line string) string {
		words := optionValue.FindAllString(line, -1)
		for i := min(1, len(words)-1); i < len(words); i++ {
			if !strings.Contains(words[i], "{") {
				path := filepath.Join(n.Dir, fmt.Sprintf("secret-%.8x", sha256.Sum256([]byte(words[i]))))
				writeFile(n.t, path, strings.Trim(words[i], `"`))
				words[i] = "{file." + path + "}"
			}
		}
		return strings.Join(words, " ")
	})
}

func section(head, body string) string {
	if strings.TrimSpace(body) == "" {
		return head + "\n"
	}
	return head + " {\n" + strings.TrimSpace(body) + "\n}\n"
}
