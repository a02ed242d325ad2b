// Package tools is the catalogue: what each tool is, what it needs, and how it maps to WordPress's REST API.
package tools

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Tool is one declaration. Its schema, its row in the docs and its policy follow from it.
type Tool struct {
	Name        string
	Title       string
	Description string

	Tier         policy.Tiers // the base; Run adds more with Call.Need
	Capabilities []string     // the WordPress user needs any one; none: anybody who may connect
	Hints        Hints

	Args    []schema.Property // of a built-in tool; declare makes Input from them
	Confirm bool              // every call needs confirm: true
	Input   *schema.Schema

	// Source names where a plugin's tool comes from. It is empty for a built-in one.
	Source string

	Run func(ctx context.Context, c *Call) (Result, error)
}

// Hints are MCP's four tool annotations.
type Hints struct {
	ReadOnly    bool `json:"readOnlyHint"`
	Destructive bool `json:"destructiveHint"` // may overwrite or remove something
	Idempotent  bool `json:"idempotentHint"`
	OpenWorld   bool `json:"openWorldHint"` // reaches beyond this site
}

// Reads is the hints of a tool that changes nothing.
var Reads = Hints{ReadOnly: true, Idempotent: true}

// Need is what listing the tool, or starting a call of it, asks of policy.
func (t *Tool) Need() policy.Need {
	return policy.Need{Tool: t.Name, Base: t.Tier, Capabilities: t.Capabilities}
}

// ConfirmArg is for a tool that calls Call.NeedConfirm only for some arguments.
var ConfirmArg = schema.Boolean("confirm", "Must be true. Ask the person first.")

// IdempotencyArg is an argument of every tool that changes something. The gateway takes it out before the tool runs.
var IdempotencyArg = schema.String("idempotency_key", "Any unique text. Repeating the call with it returns the first result and changes nothing.").MaxLength(200)

var builtin []*Tool

// declare adds a built-in tool to the catalogue.
func declare(t Tool) *Tool { //nolint:unparam // The result lets it stand in a declaration.
	args := slices.Clone(t.Args)
	if t.Confirm {
		args = append(args, ConfirmArg)
	}
	if !t.Hints.ReadOnly {
		args = append(args, IdempotencyArg)
	}
	t.Input = schema.Object(args...)
	builtin = append(builtin, &t)
	return &t
}

// Result is what a tool returns.
type Result struct {
	// JSON is the text of the result's one block: for a built-in tool, an object.
	JSON jsontext.Value `json:"json,omitzero"`
	// Content, in place of JSON, is an array of MCP content blocks from a plugin's own server.
	Content jsontext.Value `json:"content,omitzero"`
	IsError bool           `json:"is_error,omitzero"`

	buffer *wordpress.Buffer // holds JSON, or is nil
	plan   *Plan
}

// Recycle lets a later call use the memory of a result that has been sent.
func (r Result) Recycle() { r.buffer.Recycle() }

// Reply makes a result. Strings that are held as jsontext.Value are copied, not encoded again.
func Reply[T any](value T) (Result, error) {
	encoded, err := json.Marshal(value, replyOptions)
	if err != nil {
		return Result{}, fmt.Errorf("encoding the result: %w", err)
	}
	return Result{JSON: encoded}, nil
}

var replyOptions = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

func argNames(args []schema.Property) []string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Name
	}
	return names
}
