package rig

import (
	"context"
	"maps"
	"net/http"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// Legacy is the revision of MCP that most clients speak, and the rig's default.
	Legacy = "2025-11-25"
	// Modern is the first revision without a handshake.
	Modern = "2026-07-28"
)

// Speaking picks the revision of MCP.
func (c Client) Speaking(version string) Client {
	c.version = version
	return c
}

// Post sends a body to the endpoint with no header of MCP's but Accept. A string goes as it is.
func (c Client) Post(body any) Response {
	c.t.Helper()
	return c.Do(c.post(body))
}

func (c Client) post(body any) *http.Request {
	c.t.Helper()
	request := NewRequest(c.t, http.MethodPost, c.URL, body)
	request.Header.Set("Accept", "application/json, text/event-stream")
	return request
}

// Request builds a JSON-RPC request with the id 1, and all that the client's revision requires.
func (c Client) Request(method string, params Args) *http.Request {
	c.t.Helper()
	all := Args{}
	if c.version >= Modern {
		all["_meta"] = Args{"io.modelcontextprotocol/protocolVersion": c.version, "io.modelcontextprotocol/clientCapabilities": Args{}}
	}
	maps.Copy(all, params)
	request := c.post(Args{"jsonrpc": "2.0", "id": 1, "method": method, "params": all})
	request.Header.Set("Mcp-Protocol-Version", c.version)
	if c.version >= Modern {
		request.Header.Set("Mcp-Method", method)
		if name, ok := params["name"].(string); ok {
			request.Header.Set("Mcp-Name", name)
		}
	}
	return request
}

// RPC sends one JSON-RPC request.
func (c Client) RPC(method string, params Args) Response {
	c.t.Helper()
	return c.Do(c.Request(method, params))
}

// Tools lists the names of the tools that the client is offered.
func (c Client) Tools() []string {
	c.t.Helper()
	return c.RPC("tools/list", nil).Expect(http.StatusOK).JSON().Strs("result.tools.*.name")
}

// CallRequest builds a call of a tool.
func (c Client) CallRequest(tool string, arguments Args) *http.Request {
	c.t.Helper()
	if arguments == nil {
		arguments = Args{}
	}
	return c.Request("tools/call", Args{"name": tool, "arguments": arguments})
}

// TryCall calls a tool and expects nothing of the response.
func (c Client) TryCall(tool string, arguments Args) Response {
	c.t.Helper()
	return c.Do(c.CallRequest(tool, arguments))
}

// Call requires that a call succeeds, and decodes the JSON in its text block.
func (c Client) Call(tool string, arguments Args) JSON {
	c.t.Helper()
	text, isError := c.TryCall(tool, arguments).ToolResult()
	if isError {
		c.t.Fatalf("%s failed: %s", tool, text)
	}
	return ParseJSON(c.t, text)
}

// CallError requires that a call gives a tool error with each of the words, and returns its text.
func (c Client) CallError(tool string, arguments Args, words ...string) string {
	c.t.Helper()
	text, isError := c.TryCall(tool, arguments).ToolResult()
	if !isError {
		c.t.Fatalf("%s succeeded, but should have failed: %.2000s", tool, text)
	}
	Contains(c.t, text, words...)
	return text
}

// ToolResult requires a tool's result, and returns the text of its first block.
func (r Response) ToolResult() (text string, isError bool) {
	r.t.Helper()
	reply := r.Expect(http.StatusOK).JSON()
	return reply.Str("result.content.0.text"), reply.Matches(Args{"result.isError": true})
}

// SDK connects the official Go SDK's client, in this client's revision and with its credential.
func (c Client) SDK() *mcp.ClientSession {
	c.t.Helper()
	client := mcp.NewClient(&mcp.Implementation{Name: "rig", Version: "1"}, nil)
	transport := &mcp.StreamableClientTransport{Endpoint: c.URL, HTTPClient: c.HTTP()}
	session, err := client.Connect(context.Background(), transport, &mcp.ClientSessionOptions{ProtocolVersion: c.version})
	check(c.t, err)
	c.t.Cleanup(func() { _ = session.Close() })
	return session
}
