package integration

import (
	"net/http"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const dispatcherPlugin = `<?php add_action('wp_abilities_api_init', function (): void {
	$input = acme_object(['name' => ['type' => 'string'], 'arguments' => ['type' => 'object']]);
	acme_ability('do', $input, [], fn($in) => wp_get_ability($in['name'])->execute($in['arguments'] ?? null));
	acme_ability('adapted-do', $input, [], null, ['mcp' => ['public' => true]]);
}, 20);`

func TestPatternsTakeNoToolThatDoesAnything(t *testing.T) {
	t.Parallel()
	site := pluginsSite(t, rig.Plugin("dispatcher", dispatcherPlugin))
	node := site.Gateway(allowAll, "abilities {\nread acme/*\nwrite acme/*\ndangerous acme/run-cli\n}", "server /wp-json/acme/v1/adapter")
	agent := node.Basic(site.Admin)
	rig.Equal(t, "tools", pluginsNamed(agent, "acme_"), "double get_customer get_report get_stock get_trouble ping remove_note run_cli save_note wipe_stock")
	agent.TryCall("acme_do", rig.Args{"name": "acme/ping"}).Expect(http.StatusOK, "Unknown tool")
	why := map[string]string{}
	for _, tool := range node.Wpmcp("tools", "--json").JSON().List("") {
		why[tool.Str("id")] = tool.Str("why")
	}
	for tool, what := range map[string]string{"do": "other tools", "adapted_do": "other tools", "run_sql": "SQL", "read_file": "files", "write_files": "files"} {
		rig.Contains(t, why["acme_"+tool], what, "name it in full")
	}
}

const inputsPlugin = `<?php add_action('wp_abilities_api_init', function (): void {
	$adapter = ['mcp' => ['public' => true]];
	$both = $adapter + ['show_in_rest' => true];
	$reads = ['readonly' => true];
	$flag = acme_object(['dry_run' => ['type' => 'boolean'], 'n' => ['type' => 'integer']]);
	$deletes = ['destructive' => true, 'idempotent' => true];
	$run = fn($in) => ['dry' => true === ($in['dry_run'] ?? false)];
	acme_ability('in-text', ['type' => 'string'], $reads, null, $adapter);
	acme_ability('in-text-too', ['type' => 'string'], $reads, null, $both);
	acme_ability('in-list', ['type' => 'array', 'items' => ['type' => 'integer'], 'default' => [7]], $reads, null, $adapter);
	acme_ability('in-default', $flag + ['default' => ['n' => 5]], $reads, null, $adapter);
	acme_ability('in-flag', $flag, $reads, $run, $both);
	acme_ability('in-delete', $flag, $deletes, $run, $both);
	acme_ability('in-delete-rest', $flag, $deletes, $run);
}, 20);`

// before71 takes from the Abilities API the two things that came with WordPress 7.1.
const before71 = `<?php
add_filter('rest_endpoints', function (array $routes): array {
	foreach (preg_grep('~^/wp-abilities/.*/run$~', array_keys($routes)) as $route) {
		unset($routes[$route][0]['args']['input']['sanitize_callback']);
	}
	return $routes;
});
add_filter('rest_post_dispatch', function (WP_HTTP_Response $response, $server, WP_REST_Request $request): WP_HTTP_Response {
	if ('/wp-abilities/v1/abilities' === $request->get_route() && 200 === $response->get_status()) {
		foreach ($response->data as &$ability) {
			unset($ability['meta']['public']);
		}
	}
	return $response;
}, 10, 3);`

func TestAbilitiesGetTheirInputAsGiven(t *testing.T) {
	t.Parallel()
	site := pluginsSite(t, rig.Plugin("inputs", inputsPlugin))
	node := site.Gateway(allowAll, "abilities {\ndangerous acme/in-*\n}", "server /wp-json/acme/v1/adapter")
	abilityInputs(t, site, node)
}

func abilityInputs(t *testing.T, site *rig.Site, node *rig.Node) {
	agent, dry := node.Basic(site.Admin), rig.Args{"dry_run": true}
	rig.Equal(t, "tools", pluginsNamed(agent, "acme_in_"), "default delete delete_rest flag list text_too")
	listed := node.Wpmcp("tools", "--json").JSON().List("")
	for _, tool := range listed {
		if tool.Str("state") == "problem" {
			tool.Want(rig.Args{"id": "acme_in_text"})
		}
	}
	rig.Contains(t, listed[len(listed)-1].Str("why"), "show_in_rest")

	agent.Call("acme_in_text_too", rig.Args{"input": "12"}).Want(rig.Args{"given": "12"})
	agent.Call("acme_in_list", rig.Args{"input": "1, 2"}).Want(rig.Args{"given": []int{1, 2}})
	agent.Call("acme_in_list", nil).Want(rig.Args{"given": []int{7}})
	agent.Call("acme_in_default", nil).Want(rig.Args{"given.n": 5})
	agent.Call("acme_in_delete_rest", dry).Want(rig.Args{"dry": true})

	site.SetPlugin("before71", before71)
	node.Restart()
	pluginsTools(agent)
	agent.Call("acme_in_flag", dry).Want(rig.Args{"dry": true})
	agent.Call("acme_in_delete", dry).Want(rig.Args{"dry": true})
	rig.Equal(t, "requests", len(pluginsRuns(site.During(func() { agent.CallError("acme_in_delete_rest", dry, "wordpress_too_old") }))), 0)
	agent.Call("acme_in_delete_rest", rig.Args{"n": 1}).Want(rig.Args{"dry": false})
}
