package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestGuards(t *testing.T) {
	t.Parallel()
	site := pluginsSite(t)
	node := site.Gateway(allowAll, `
		abilities {
			dangerous acme/* acme/run-sql acme/run-cli acme/read-file acme/search-files acme/write-files
		}
		guard sql acme/run-sql query {
			safe_mode off
		}
		guard path acme_read_file path {
			access read
		}
		guard path acme_search_files path {
			access search
		}
		guard path acme_write_* files.path {
			php wp-content/sandbox
		}
		guard wp_cli acme_run_cli command {
			refuse cron event run --network
		}
		guard sql acme_save_note name {
			report_only
		}
		guard sql acme_remove_note query
		guard sql acme_get_r* querry
		tools except acme_duoble`)
	agent := node.Basic(site.Admin)
	sql := func(query string) rig.Args { return rig.Args{"query": query} }
	files := func(path string) rig.Args { return rig.Args{"files": []rig.Args{{"path": "a.css"}, {"path": path}}} }

	agent.Call("acme_run_sql", sql("SELECT post_title FROM wp_posts WHERE ID = 1")).Want(rig.Args{"rows.0.post_title": "Hello world!"})
	agent.Call("acme_run_sql", sql("CREATE TABLE wp_scratch (id INT)")).Want(rig.Args{"error": ""})
	agent.Call("acme_read_file", rig.Args{"path": "index.php"})
	agent.Call("acme_search_files", rig.Args{"path": "wp-content"})
	agent.Call("acme_write_files", files("wp-content/sandbox/a.php"))
	agent.Call("acme_run_cli", rig.Args{"command": "cron event list"})

	reached := site.During(func() {
		agent.CallError("acme_run_sql", sql("SELECT * FROM wp_users"), "guard_sql", "password hashes")
		agent.CallError("acme_run_sql", sql("DROP TABLE wp_scratch"), "confirm: true")
		agent.CallError("acme_read_file", rig.Args{"path": "./WP-CONFIG.php"}, "guard_path", "secrets")
		agent.CallError("acme_search_files", rig.Args{"text": "DB_PASSWORD"}, "top folder")
		agent.CallError("acme_write_files", files("a.php"), "only under wp-content/sandbox")
		agent.CallError("acme_write_files", rig.Args{"files": `{"path":".htaccess"}`}, "cannot be written")
		for _, command := range []string{"eval 1", "db reset", "cron event run", "plugin list --network"} {
			agent.CallError("acme_run_cli", rig.Args{"command": command}, "guard_wp_cli")
		}
	})
	rig.Equal(t, "requests for refused calls", len(pluginsRuns(reached)), 0)
	rig.Lacks(t, node.Record(rig.Args{"tool": "acme_read_file", "outcome": "refused", "reason": "guard_path"}).String(), "CONFIG")

	agent.Call("acme_run_sql", rig.Args{"query": "DROP TABLE wp_scratch", "confirm": true}).Want(rig.Args{"error": "", "given": []string{"query"}})
	agent.Call("acme_save_note", rig.Args{"name": "not SQL"})
	node.Record(rig.Args{"tool": "acme_save_note", "outcome": "ok", "detail": "report-only guard sql"})
	for _, withheld := range []string{"acme_remove_note", "acme_get_report", "acme_double"} {
		agent.TryCall(withheld, nil).Expect(http.StatusOK, "Unknown tool")
	}
	agent.Call("acme_ping", nil)
	node.Logged("which the tool does not have", "querry", "acme_duoble")
	rig.Contains(t, node.Wpmcp("tools").OK().Stdout, "`tools except` may have meant this tool")
	node.Wpmcp("explain", "acme_run_sql", "--ip", "127.0.0.1", "--args", `{"query":"SELECT 1; SELECT 2"}`, "--json").JSON().
		Want(rig.Args{"allowed": false, "reason": "guard_sql"})
}

// pluginsRuns leaves out the checks of credentials.
func pluginsRuns(requests []rig.Request) (runs []rig.Request) {
	for _, request := range requests {
		if !strings.HasPrefix(request.Route, "/wp/v2/users/me") {
			runs = append(runs, request)
		}
	}
	return runs
}

func TestRules(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll,
		"deny `args.per_page > 50` \"Ask for 50 or fewer.\"",
		"deny `\"publish\" in tiers && \"author\" in roles`",
		"deny `tool == \"search\" && int(args.search) > 0`",
		"deny `door == \"app_password\" && user == \"erika\" && ip == \"127.0.0.1\" && client != \"\" && now.getFullYear() > 2000` {\nname watch\nreport_only\n}")
	editor, author := node.Basic(site.Editor), node.Basic(site.Author)

	editor.Call("get_post", rig.Args{"id": 1})
	node.Record(rig.Args{"tool": "get_post", "outcome": "ok", "detail": "report-only rule watch"})
	author.CallError("list_posts", rig.Args{"per_page": " 51"}, "Ask for 50 or fewer.")
	node.Record(rig.Args{"tool": "list_posts", "outcome": "refused", "reason": "denied_by_rule", "detail": "rule 1"})
	author.CallError("job_start", rig.Args{"tool": "list_posts", "arguments": rig.Args{"per_page": 51}}, "Ask for 50 or fewer.")
	node.Record(rig.Args{"tool": "job_start", "target": "tool:list_posts", "reason": "denied_by_rule", "detail": "rule 1"})
	author.CallError("search", rig.Args{"search": "hello"}, "rule_error", "rule 3")

	// Only the target shows that this edit needs publish.
	live := site.AddPost(rig.Args{"post_title": "Live", "post_status": "publish", "post_author": site.Author.ID})
	author.Call("create_post", rig.Args{"title": "A draft"})
	author.CallError("update_post", rig.Args{"id": live, "slug": "moved"}, "rule 2")
	rig.Equal(t, "slug", site.PHP(`return get_post($args[0])->post_name;`, live).Str(""), "live")

	rig.Contains(t, node.Wpmcp("explain", "list_posts", "--args", `{"per_page":99}`).Stdout, "denied_by_rule", "args.per_page > 50")
}
