package cli

import (
	"io"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
)

var _ = operation[struct{}, []admin.Tool]{
	name: "tools", short: "Lists a site's tools, and why each is offered or not",
	run: onSite(admin.ListToolsAndProblems),
	print: func(w io.Writer, list []admin.Tool) {
		printRow(w, "TOOL", "TIERS", "SOURCE", "STATE", "WHY")
		for _, tool := range list {
			printRow(w, tool.ID, strings.Join(tool.Tiers.Names(), ","), tool.Source, string(tool.State), tool.Why)
		}
	},
}.register()
