package rig

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// Config is a node's Caddyfile, in parts. Each part is any number of lines.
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
	return opening + global + file[len(opening):]
}

func section(head, body string) string {
	if strings.TrimSpace(body) == "" {
		return head + "\n"
	}
	return head + " {\n" + strings.TrimSpace(body) + "\n}\n"
}
