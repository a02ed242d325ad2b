package main

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

var scenes = []scene{
	{"post", "blocks of 1 KB", 5000, largePost},
	{"upload", "MB", 50, largeUpload},
	{"abilities", "abilities", 500, manyAbilities},
	{"connections", "connections", 100_000, manyConnections},
	{"records", "records", 1_000_000, manyRecords},
	{"clients", "clients at once", 1000, manyClients},
}

func calling(name string, agent rig.Client, tool string, arguments rig.Args) step {
	return step{name, func() { agent.Call(tool, arguments) }}
}

func command(node *rig.Node, line string) step {
	return step{"wpmcp " + line, func() { node.Wpmcp(strings.Fields(line)...).OK() }}
}

func largePost(b *bench, blocks int) (*rig.Node, []step) {
	var markup strings.Builder
	for i := range blocks {
		markup.WriteString(paragraph(fmt.Sprintf("Part %d. %s", i, strings.Repeat(sentences, 4))))
	}
	content := markup.String() + paragraph(lastWords)
	node := b.serve(rig.Config{Options: directive})
	agent := node.As(b.site.Editor, "read", "write")
	last := agent.Call("create_post", rig.Args{"title": title, "content": content})
	id, edits := last.Int("id"), 0
	edit := func(tool string, arguments func(words string) rig.Args) func() {
		return func() {
			edits++
			args := arguments(fmt.Sprint("Edit ", edits, ". "))
			args["id"], args["version"] = id, last.Str("version")
			last = agent.Call(tool, args)
		}
	}
	replace := edit("replace_text", func(words string) rig.Args { return rig.Args{"old_text": lastWords, "new_text": words + lastWords} })
	return node, []step{
		calling("get_post, its first part", agent, "get_post", rig.Args{"id": id}),
		calling("get_post as Markdown", agent, "get_post", rig.Args{"id": id, "format": "markdown"}),
		calling("get_post as an outline", agent, "get_post", rig.Args{"id": id, "format": "outline"}),
		{"edit_block", edit("edit_block", func(words string) rig.Args {
			return rig.Args{"action": "replace", "position": fmt.Sprint(blocks / 2), "content": paragraph(words)}
		})},
		{"replace_text", replace},
		{"update_post, the whole body", edit("update_post", func(words string) rig.Args { return rig.Args{"content": paragraph(words) + content} })},
		{"replace_text and undo_change", func() {
			replace()
			agent.Call("undo_change", rig.Args{"change_id": last.Str("change_id")})
			last = agent.Call("get_post", rig.Args{"id": id})
		}},
	}
}

func largeUpload(b *bench, megabytes int) (*rig.Node, []step) {
	node := b.serve(rig.Config{Options: directive})
	file := append([]byte("%PDF-1.4\n"), bytes.Repeat([]byte("0123456789"), megabytes*100_000)...)
	arguments := rig.Args{"filename": "report.pdf", "data": base64.StdEncoding.EncodeToString(file)}
	return node, []step{calling("upload_media", node.As(b.site.Editor, "read", "write"), "upload_media", arguments)}
}

const abilitiesPlugin = `add_action('wp_abilities_api_init', function (): void {
	$text = ['type' => 'string', 'description' => 'A name, or a part of one.'];
	for ($i = 0; $i < %d; $i++) {
		wp_register_ability("shop/report-$i", [
			'label' => "Report $i", 'description' => "Sums up the orders of department $i.", 'category' => 'site',
			'input_schema' => ['type' => 'object', 'properties' => ['days' => ['type' => 'integer'], 'product' => $text, 'tags' => ['type' => 'array', 'items' => $text]]],
			'execute_callback' => fn (array $input): array => $input, 'permission_callback' => '__return_true',
			'meta' => ['show_in_rest' => true, 'annotations' => ['readonly' => true]],
		]);
	}
});`

func manyAbilities(b *bench, count int) (*rig.Node, []step) {
	b.site.SetPlugin("shop", fmt.Sprintf(abilitiesPlugin, count))
	b.undo = append(b.undo, func() { b.site.SetPlugin("shop", "") })
	node := b.serve(rig.Config{Options: directive + "\nabilities {\nread shop/*\n}"})
	agent, last := node.As(b.site.Editor), fmt.Sprint("shop_report_", count-1)
	list := func(version string) step {
		return step{"tools/list, " + version, func() { agent.Speaking(version).RPC("tools/list", nil).Expect(http.StatusOK, last) }}
	}
	steps := []step{calling("an ability's call", agent, last, rig.Args{"days": 7}), list(rig.Legacy), list(rig.Modern), command(node, "tools")}
	return node, append(steps, b.console(node, "/tools")...)
}

// manyConnections copies one connection in the store, five to a user, since WordPress would take hours to mint as many passwords.
func manyConnections(b *bench, count int) (*rig.Node, []step) {
	path := filepath.Join(rig.TempDir(b.t, "store"), "store.db")
	node := b.gateway("store file " + path)
	token := node.Token(b.site.Editor)
	node.Stop()
	ctx, keeper := context.Background(), tokens.Manager{Site: b.site.URL, Store: store.NewFile(path)}
	original, err := keeper.Get(ctx, token.ID)
	must(b.t, err)
	var copies errgroup.Group
	copies.SetLimit(1000) // Writes that come together share a commit.
	for i := range count {
		c := original
		c.ID, c.User = tokens.NewID(), fmt.Sprint("member", i%(count/5))
		copies.Go(func() error { return keeper.Add(ctx, &c) })
	}
	must(b.t, errors.Join(copies.Wait(), keeper.Store.Close()))
	node.Start()

	client, post := b.register(node), rig.Args{"id": b.posts[0]}
	granted := client.signIn()
	steps := []step{
		calling("get_post with a token", node.Client().Bearer(token.Token), "get_post", post),
		calling("get_post with a password", node.Basic(b.site.Editor), "get_post", post),
		calling("get_post with OAuth", node.Client().Bearer(granted.Str("access_token")), "get_post", post),
		{"OAuth: discover and register", func() { b.register(node) }},
		{"OAuth: the consent page", func() { client.consentPage() }},
		{"OAuth: refresh", func() {
			granted = client.redeem(url.Values{"grant_type": {"refresh_token"}, "refresh_token": {granted.Str("refresh_token")}})
		}},
		{"OAuth: a whole sign-in", func() { client.signIn() }},
		{"wpmcp token create, connection revoke", func() { node.Wpmcp("connection", "revoke", node.Token(b.site.Editor).ID).OK() }},
		command(node, "connection list"),
		command(node, "connection list --user member7"),
		command(node, "store export"),
	}
	return node, append(steps, b.console(node, "", "/connections")...)
}

// manyRecords makes them with real calls.
func manyRecords(b *bench, count int) (*rig.Node, []step) {
	node := b.gateway("audit_max_records 2000000")
	node.Basic(b.site.Author).Call("site_info", nil)
	must(b.t, b.getPost(node, b.token(node), rig.Legacy, gatewayConnections).send(count))
	steps := []step{
		command(node, "audit list"),
		command(node, "audit list --user "+b.site.Author.Login),
		command(node, "audit list --tool get_post --outcome refused"),
		command(node, "audit list --format csv"),
		command(node, "audit verify"),
		command(node, "store export"),
	}
	return node, append(steps, b.console(node, "", "/activity", "/activity?user="+b.site.Author.Login)...)
}

func manyClients(b *bench, count int) (*rig.Node, []step) {
	node := b.gateway("")
	calls := b.getPost(node, b.token(node), rig.Legacy, count)
	return node, []step{{"each connects and calls get_post ten times", func() { must(b.t, calls.send(10*count)) }}}
}
