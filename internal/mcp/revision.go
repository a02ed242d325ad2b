package mcp

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

const (
	modernVersion = "2026-07-28"
	batchVersion  = "2025-03-26"
	versionHeader = "Mcp-Protocol-Version"
)

// handshakeVersions are the revisions that open with initialize, newest first.
var handshakeVersions = []string{"2025-11-25", "2025-06-18", batchVersion, "2024-11-05"}

// Versions are all the revisions that the endpoint speaks, newest first.
var Versions = append([]string{modernVersion}, handshakeVersions...)

// checkRevision finds which revision the request is of, and holds it to that revision's rules.
func (r *Request) checkRevision(header http.Header, p *params) *fault.Error {
	version := header.Get(versionHeader)
	saysHandshake := p.Meta.Version == version && slices.Contains(handshakeVersions, version)
	r.Modern = version == modernVersion || p.Meta.Version != "" && !saysHandshake
	if !r.Modern {
		if version != "" && r.Method != "initialize" && !slices.Contains(handshakeVersions, version) {
			return unsupported(version)
		}
		return nil
	}
	if p.Meta.Version == "" || p.Meta.Capabilities.Kind() != '{' {
		return malformed(CodeInvalidParams, fault.BadRequest,
			"params._meta needs io.modelcontextprotocol/protocolVersion and io.modelcontextprotocol/clientCapabilities.")
	}
	if err := mirrors(header, versionHeader, p.Meta.Version); err != nil {
		return err
	}
	if version != modernVersion {
		return unsupported(version)
	}
	if err := mirrors(header, "Mcp-Method", r.Method); err != nil {
		return err
	}
	if r.Method == "tools/call" || r.Method == "prompts/get" || r.Method == "resources/read" {
		return mirrors(header, "Mcp-Name", cmp.Or(p.Name, p.URI))
	}
	return nil
}

// mirrors checks that a header, on which a proxy may have routed, says what the body says.
func mirrors(header http.Header, name, want string) *fault.Error {
	if values := header[name]; len(values) == 1 {
		value := values[0]
		if encoded, ok := strings.CutPrefix(value, "=?base64?"); ok && name == "Mcp-Name" && strings.HasSuffix(encoded, "?=") {
			if decoded, err := base64.StdEncoding.DecodeString(strings.TrimSuffix(encoded, "?=")); err == nil {
				value = string(decoded)
			}
		}
		if value == want {
			return nil
		}
	}
	return malformed(CodeHeaderMismatch, fault.HeaderMismatch, "The %s header must be sent once, and equal the body's %.100q.", name, want)
}

func unsupported(version string) *fault.Error {
	err := malformed(CodeVersion, fault.UnsupportedVersion, "Unsupported protocol version %.40q. Use one of %s.", version, strings.Join(Versions, ", "))
	err.Fields = map[string]string{"requested": version}
	return err
}

// omitsID reports whether an error that answers no known id leaves the member out, as it must since 2025-11-25.
// Before that JSON-RPC's null stands.
func omitsID(header http.Header) bool {
	version := header.Get(versionHeader)
	return version == modernVersion || version == handshakeVersions[0]
}

// negotiate picks the version that answers initialize. An unknown one is never echoed.
func negotiate(asked string) string {
	if slices.Contains(handshakeVersions, asked) {
		return asked
	}
	return handshakeVersions[0]
}
