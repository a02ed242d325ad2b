package sources

import (
	"encoding/base64"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

// mirrorKey marks an argument that a client of MCP 2026-07-28 must repeat in a header. The server refuses a call without it.
// See https://modelcontextprotocol.io/specification/2026-07-28/basic/transports/streamable-http.
const mirrorKey = "x-mcp-header"

// mirror adds those headers. declared is the schema of args, as the server gave it.
func mirror(header http.Header, declared jsontext.Value, args schema.Args) {
	for name, property := range schema.Members(declared).Object("properties") {
		field := optionalText(schema.Members(property)[mirrorKey])
		switch args[name].Kind() {
		case '{':
			mirror(header, property, args.Object(name))
		case '"', '0', 't', 'f':
			if httpguts.ValidHeaderFieldName(field) {
				header.Set("Mcp-Param-"+field, headerValue(args.String(name)))
			}
		default:
		}
	}
}

// headerValue encodes a value that a header cannot carry as it is.
func headerValue(text string) string {
	const start = "=?base64?"
	if strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }) || strings.TrimSpace(text) != text || strings.HasPrefix(text, start) {
		return start + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	return text
}
