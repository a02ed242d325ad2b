package simulate

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
)

func (t pluginTool) input() object { return object{"type": "object", "properties": t.arguments} }

// describePlugins answers a source that is asked for its tools, or else gives nil. So tiers, names and guards
// come about as they do on a site.
func (s *standIn) describePlugins(route string, r *http.Request) any {
	list := []any{}
	if route == sources.AbilitiesRoute {
		for _, tool := range s.file.pluginTools {
			if tool.server == "" && strings.Contains(tool.name, "/") {
				list = append(list, object{"name": tool.name, "input_schema": tool.input(), "meta": object{"annotations": object{"readonly": tool.readOnly}}})
			}
		}
		return list
	}
	at := slices.IndexFunc(s.sources.Servers, func(server *sources.Server) bool { return strings.HasSuffix(route, server.Path) })
	if at < 0 {
		return nil
	}
	for _, tool := range s.file.pluginTools {
		if tool.server != "" && strings.HasSuffix(strings.TrimSuffix(tool.server, "/"), strings.TrimSuffix(s.sources.Servers[at].Path, "/")) {
			list = append(list, object{"name": tool.name, "inputSchema": tool.input(), "annotations": object{"readOnlyHint": tool.readOnly}})
		}
	}
	var request struct {
		ID jsontext.Value `json:"id"`
	}
	_ = json.UnmarshalRead(r.Body, &request) // The gateway wrote it.
	// The same result does for the handshake.
	return object{"jsonrpc": "2.0", "id": request.ID, "result": object{"tools": list}}
}

var variablePart = regexp.MustCompile(`\{([\w.-]+)\}`)

// routes is the part of WordPress's index that has the configured routes.
func (s *standIn) routes() object {
	endpoints, routes := map[string][]object{}, object{}
	for _, route := range s.sources.Routes {
		endpoint := object{"methods": []string{route.Method}, "args": object{}}
		if at := slices.IndexFunc(s.file.pluginTools, func(tool pluginTool) bool { return tool.name == route.Name }); at >= 0 {
			endpoint["args"] = s.file.pluginTools[at].arguments
		}
		pattern := variablePart.ReplaceAllString(route.Path, `(?P<$1>[^/]+)`)
		endpoints[pattern] = append(endpoints[pattern], endpoint)
		routes[pattern] = object{"endpoints": endpoints[pattern]}
	}
	return routes
}
