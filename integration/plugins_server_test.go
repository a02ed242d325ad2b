package integration

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const pluginsKey = "acme-key-0123456789"

var pluginsEnv = []string{"ACME_KEY=" + pluginsKey}

func TestPluginServers(t *testing.T) {
	t.Parallel()
	site := pluginsSite(t)
	node := site.Serve(rig.Config{Env: pluginsEnv, Options: allowAll + `
		server /wp-json/acme/v1/mcp {
			read get*
			publish purge
		}
		server /wp-json/acme/v1/stream {
			prefix stream
			read get-traffic get_unmarked
			publish purge
		}
		server /wp-json/acme/v1/keyed {
			prefix keyed
			header X-Acme-Key {env.ACME_KEY}
			read get-traffic
		}
		server /wp-json/acme/v1/gone {
			read *
		}`})
	editor, admin := node.Basic(site.Editor), node.Basic(site.Admin)

	t.Run("lists", func(t *testing.T) {
		listed := " " + strings.Join(pluginsTools(editor.For(t)), " ") + " "
		rig.Contains(t, listed, " get_traffic ", " purge ", " stream_get_traffic ", " stream_get_unmarked ", " get_post ", " get_post_")
		rig.Lacks(t, listed, " get_unmarked ", "get_remote", "get_licence", "keyed_")
		rig.Contains(t, strings.Join(pluginsTools(admin.For(t)), " "), "get_licence", "keyed_get_traffic")
		rig.Contains(t, node.Wpmcp("tools").OK().Stdout, "get_licence", "never fetched", "/acme/v1/gone", "name it in full")
	})
	t.Run("a stateless call is one request, as the caller", func(t *testing.T) {
		var result rig.JSON
		requests := site.During(func() { result = editor.For(t).Call("get_traffic", rig.Args{"days": "7"}) })
		// The command above has made every list due.
		requests = slices.DeleteFunc(requests, func(r rig.Request) bool { return strings.Contains(r.Body, `"tools/list"`) })
		rig.Equal(t, "requests", len(pluginsTo(requests, "/acme/v1/mcp")), 1)
		result.Want(rig.Args{"tool": "get-Traffic", "given": rig.Args{"days": 7}, "as": site.Editor.ID})
		rig.Lacks(t, result.String(), "jane@")
		editor.For(t).Call("get_post", rig.Args{"id": 1}).Want(rig.Args{"status": "publish"})
	})
	t.Run("failures", func(t *testing.T) {
		editor.For(t).CallError("purge", rig.Args{"how": "badly"}, "badly")
		node.Record(rig.Args{"tool": "purge", "outcome": "error", "reason": "tool_error"})
		requests := site.During(func() {
			editor.For(t).CallError("stream_purge", rig.Args{"how": "crash"}, "plugin_server_error", "outcome is unknown")
		})
		rig.Equal(t, "requests", len(pluginsTo(requests, "/acme/v1/stream")), 1)
	})
	t.Run("a change that fails with a word of sessions is not sent again", func(t *testing.T) {
		requests := site.During(func() { editor.For(t).CallError("purge", rig.Args{"how": "halfway"}, "training session") })
		rig.Equal(t, "calls", strings.Count(fmt.Sprint(requests), "halfway"), 1)
	})
	t.Run("a lost session is opened again", func(t *testing.T) {
		site.For(t).PHP(`delete_user_meta($args[0], 'acme_session');`, site.Editor.ID)
		editor.For(t).Call("stream_purge", nil).Want(rig.Args{"as": site.Editor.ID})
		admin.For(t).Call("stream_get_traffic", nil).Want(rig.Args{"as": site.Admin.ID})
	})
	t.Run("a shared credential", func(t *testing.T) {
		editor.For(t).CallError("keyed_get_traffic", nil, "manage_options")
		rig.Lacks(t, admin.For(t).Call("keyed_get_traffic", nil).Want(rig.Args{"as": 0}).String(), pluginsKey)
		for _, request := range pluginsTo(site.Requests(), "/acme/v1/keyed") {
			rig.Equal(t, "the caller's password", request.Password, "")
		}
		node.Record(rig.Args{"tool": "keyed_get_traffic", "outcome": "ok", "detail": "shared credential"})
		rig.Lacks(t, node.AdminAPI("GET", "/config/", nil).Body+node.Log(), pluginsKey)
	})
}

func pluginsTo(requests []rig.Request, route string) (to []rig.Request) {
	for _, request := range requests {
		if request.Route == route {
			to = append(to, request)
		}
	}
	return to
}

func TestAdapterOffersAbilitiesOneByOne(t *testing.T) {
	t.Parallel()
	site := pluginsSite(t)
	node := site.Gateway(allowAll, `
		abilities {
			read acme/*-stock acme/ping
		}
		server /wp-json/acme/v1/adapter {
			dangerous * mcp-adapter-execute-ability
		}`)
	agent := node.Basic(site.Admin)
	rig.Equal(t, "abilities", pluginsNamed(agent, "acme_"), "get_stock ping")
	rig.Equal(t, "the adapter's own tools", pluginsNamed(agent, "mcp_adapter"), "")
	site.PHP(`delete_user_meta($args[0], 'acme_session');`, site.Admin.ID)
	agent.Call("acme_get_stock", rig.Args{"sku": 12}).Want(rig.Args{"given.sku": "12", "as": site.Admin.ID})
	agent.CallError("acme_get_stock", rig.Args{"ability_name": "acme/wipe-stock"}, "is not known")
	for _, name := range []string{"mcp-adapter-execute-ability", "mcp_adapter_execute_ability", "acme_wipe_stock"} {
		agent.TryCall(name, rig.Args{"ability_name": "acme/wipe-stock"}).Expect(http.StatusOK, "Unknown tool")
	}
}

// pluginsSDKServer has one tool, whose result is a picture and structured content. It wants its label in a header too.
func pluginsSDKServer(options *mcp.StreamableHTTPOptions) http.Handler {
	type sum struct {
		Numbers []int  `json:"numbers"`
		Label   string `json:"label"`
		Total   *int   `json:"total,omitempty"`
	}
	input := rig.Args{"type": "object", "properties": rig.Args{
		"numbers": rig.Args{"type": "array", "items": rig.Args{"type": "integer"}}, "label": rig.Args{"type": "string", "x-mcp-header": "Label"},
	}}
	server := mcp.NewServer(&mcp.Implementation{Name: "sums", Version: "1"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "add", InputSchema: input, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}},
		func(_ context.Context, _ *mcp.CallToolRequest, in sum) (*mcp.CallToolResult, sum, error) {
			in.Total = new(0)
			for _, n := range in.Numbers {
				*in.Total += n
			}
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{Data: []byte("chart"), MIMEType: "image/png"}}}, in, nil
		})
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
}

func TestServersOnTheGoSDK(t *testing.T) {
	t.Parallel()
	var sessions atomic.Value
	sessions.Store(pluginsSDKServer(nil))
	stateless := pluginsSDKServer(&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	mux := http.NewServeMux()
	mux.Handle("/sdk/stateless", stateless)
	mux.HandleFunc("/sdk/sessions", func(w http.ResponseWriter, r *http.Request) {
		handler, _ := sessions.Load().(http.Handler)
		handler.ServeHTTP(w, r)
	})
	mux.HandleFunc("/sdk/modern", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Mcp-Protocol-Version") != rig.Modern {
			http.NotFound(w, r)
			return
		}
		stateless.ServeHTTP(w, r)
	})
	ended := make(chan struct{})
	mux.HandleFunc("/sdk/silent", func(http.ResponseWriter, *http.Request) { <-ended })
	sdk := httptest.NewServer(mux)
	defer sdk.Close()
	defer close(ended)

	site, options, kinds := rig.NewSite(t), "", []string{"stateless", "sessions", "modern"}
	for _, kind := range append(kinds, "silent") {
		options += "server /sdk/" + kind + " {\nprefix " + kind + "\nread *\n}\n"
	}
	node := site.Serve(rig.Config{Options: options, Block: "handle /sdk/* {\nreverse_proxy " + sdk.URL + "\n}\nhandle {\n" + site.Block() + "\n}"})
	agent := node.Basic(site.Editor)
	add := func(kind string) {
		t.Helper()
		agent.TryCall(kind+"_add", rig.Args{"numbers": "2, 3", "label": "Größe"}).JSON().Want(rig.Args{
			"result.content.0": rig.Args{"type": "image", "data": "Y2hhcnQ=", "mimeType": "image/png"}, "result.content.1.text": `{"label":"Größe","numbers":[2,3],"total":5}`,
		})
	}
	rig.Eventually(t, "the live servers' tools, beside one that never answers", func() bool {
		return strings.Count(strings.Join(agent.Tools(), " ")+" ", "_add ") == len(kinds)
	})
	for _, kind := range kinds {
		add(kind)
	}
	sessions.Store(pluginsSDKServer(nil))
	add("sessions")
}
