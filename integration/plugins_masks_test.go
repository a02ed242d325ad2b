package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const settingsPlugin = `<?php add_action('wp_abilities_api_init', function (): void {
	acme_ability('get-text', [], ['readonly' => true], fn() => ['text' => get_option('acme_text')]);
	acme_ability('set-text', acme_object(['text' => ['type' => 'string']]), [], fn($in) => update_option('acme_text', $in['text']));
}, 20);`

func TestMaskedResultsAreNotSavedBack(t *testing.T) {
	t.Parallel()
	site := pluginsSite(t, rig.Plugin("settings", settingsPlugin))
	node := site.Gateway(allowAll, "abilities {\nread acme/get-text\nwrite acme/set-text\n}")
	writer, trusted := node.As(site.Editor, "read", "write"), node.Basic(site.Editor)
	stored := func() string { return site.PHP(`return get_option('acme_text');`).Str("") }
	for _, text := range []string{"Write to jane@example.org.", "api_key=sk-123", "allow 203.0.113.9", "allow 2001:db8::1", `"user_login":"jane"`} {
		trusted.Call("acme_set_text", rig.Args{"text": text})
		for _, agent := range []rig.Client{writer, trusted} {
			agent.CallError("acme_set_text", rig.Args{"text": agent.Call("acme_get_text", nil).Str("text") + " More."}, "masked_value")
		}
		rig.Equal(t, "the text", stored(), text)
	}
	writer.Call("acme_set_text", rig.Args{"text": "/*** A ***bold*** rule ***/ 0 1 * * *"})
	writer.Call("acme_set_text", rig.Args{"text": "[hidden] { display: none }", "literal_masks": true})
	rig.Equal(t, "the text", stored(), "[hidden] { display: none }")
}
