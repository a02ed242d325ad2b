// Command demo runs a throw-away WordPress behind the gateway until Ctrl-C. `make demo` starts it.
package main

import (
	"context"
	_ "embed"
	"flag"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

//go:embed content.php
var sampleContent string

const directive = "allow write\ntrusted_ips 127.0.0.1"

func main() {
	port := flag.Int("port", 0, "the port to serve on (default: a free one)")
	flag.Parse()
	rig.Main(func(ctx context.Context, t rig.T) {
		fmt.Println("Starting MariaDB, PHP, WordPress and Caddy on loopback…")
		site := rig.NewSite(t, rig.Port(*port))
		site.PHP(strings.TrimPrefix(sampleContent, "<?php"), site.Editor.ID, site.Author.ID)
		node := site.Gateway(directive)
		fmt.Printf("\nWordPress %s runs at %s, with this in its site block:\n\n%s\n",
			site.Release, site.URL, indent("wordpress_mcp {\n"+indent(directive)+"\n}"))

		token := node.Token(site.Editor, "--name", "Demo", "--tiers", "read,write").Token
		agent := node.Client().Bearer(token)
		fmt.Printf("\nThe editor %s has a token that may read and draft.\n", site.Editor.Login)
		show(t, agent, "list_posts", rig.Args{"per_page": 2}, false)
		show(t, agent, "create_post", rig.Args{"title": "Five things to plant in March", "content": "<!-- wp:paragraph --><p>Start with peas.</p><!-- /wp:paragraph -->"}, false)
		fmt.Println("\nIt may not publish, whatever its user may:")
		show(t, agent, "create_post", rig.Args{"title": "Everything is free today", "status": "publish"}, true)

		fmt.Println("\nBut it can prepare a change of the whole site, for a person to review and apply:")
		staged := show(t, agent, "stage_changes", rig.Args{"title": "Our new phone number", "replace": rig.Args{"old_text": "555 0100", "new_text": "555 0199"}}, false)

		printNextSteps(node, agent.URL, token, staged.Str("review_url"))
		<-ctx.Done()
	})
}

// show prints a call and its result, which must be a refusal or a success as the narration says.
func show(t rig.T, agent rig.Client, tool string, arguments rig.Args, refused bool) rig.JSON {
	text, isError := agent.TryCall(tool, arguments).ToolResult()
	result := jsontext.Value(text)
	if err := result.Indent(jsontext.WithIndent("  ")); err != nil || isError != refused {
		t.Fatalf("%s gave an unexpected result: %s", tool, text)
	}
	fmt.Printf("\n  → %s %s\n  ← %s\n", tool, rig.Encode(t, arguments), strings.TrimSpace(indent(string(result))))
	return rig.ParseJSON(t, text)
}

func printNextSteps(node *rig.Node, endpoint, token, review string) {
	site := node.Site
	fmt.Printf(`
Try it yourself:

    curl -w '\n' %[1]s -H 'Authorization: Bearer %[2]s' \
        --json '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"site_info"}}'

Connect Claude Code:

    claude mcp add --transport http wordpress %[1]s --header 'Authorization: Bearer %[2]s'

Any other client takes the same URL and header, or the URL alone with OAuth. For its configuration, and for the record of the calls:

    bin/caddy wpmcp connect cursor --address %[3]s
    bin/caddy wpmcp audit list --address %[3]s

In a browser, log in as %[4]s with the password %[5]s:

    Review the new phone number:  %[7]s
    The console:                  %[1]s/console
    WordPress:                    %[6]s/wp-admin/

Ctrl-C stops the demo and deletes the site.
`, endpoint, token, node.Admin, site.Admin.Login, site.Admin.Password, site.URL, review)
}

func indent(text string) string { return "    " + strings.ReplaceAll(text, "\n", "\n    ") }
