// Package tools is what a tool is made of: its declaration, its call and plan, and the ways to list and change things that
// the tools share. The tools themselves are in the packages below it, by subject.
package tools

import (
	"context"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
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
	// Lists is the kind of thing, such as "post", that the items of a read's result are. Its record names them so.
	Lists string

	Args    []schema.Property // of a built-in tool; Declare makes Input from them
	Confirm bool              // every call needs confirm: true
	Input   *schema.Schema

	// Source names where a plugin's tool comes from. It is empty for a built-in one.
	Source string

	// Run makes the plan. It can only read.
	Run func(ctx context.Context, c *Call) (Plan, error)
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
var ConfirmArg = schema.Boolean("confirm", "Ask the person first.").Needs(policy.Dangerous)

// IdempotencyArg is an argument of every tool that changes something. The gateway takes it out before the tool runs.
var IdempotencyArg = schema.String("idempotency_key", "").MaxLength(200)

var declared []*Tool

// Declared lists the built-in tools of the packages that the program links. Package builtin links them all.
func Declared() []*Tool { return declared }

// Declare adds a built-in tool to the catalogue of every site.
func Declare(t Tool) *Tool {
	tool := Define(t)
	declared = append(declared, tool)
	return tool
}

// Define completes a tool of the gateway's own, and leaves it to the caller to offer it.
func Define(t Tool) *Tool {
	args := slices.Clone(t.Args)
	if t.Confirm {
		args = append(args, ConfirmArg.Needs(t.Tier))
	}
	if !t.Hints.ReadOnly {
		args = append(args, IdempotencyArg)
	}
	t.Input = schema.Object(args...)
	return &t
}

// Result is what a tool returns.
type Result struct {
	// JSON is the text of the result's one block: for a built-in tool, an object.
	JSON jsontext.Value `json:"json,omitzero"`
	// Content, in place of JSON, is an array of MCP content blocks from a plugin's own server.
	Content jsontext.Value `json:"content,omitzero"`
	IsError bool           `json:"is_error,omitzero"`

	Buffer *wordpress.Buffer `json:"-"` // holds JSON, or is nil
	things []Thing           // nil unless the result is a list
}

// Recycle lets a later call use the memory of a result that has been sent.
func (r Result) Recycle() { r.Buffer.Recycle() }

// Reply makes a plan that has only a result. Strings that are held as jsontext.Value are copied, not encoded again.
func Reply[T any](value T) (Plan, error) {
	encoded, err := json.Marshal(value, field.JSONOptions)
	if err != nil {
		return Plan{}, fmt.Errorf("encoding the result: %w", err)
	}
	result := Result{JSON: encoded}
	if _, isList := any((*T)(nil)).(listed); isList { // Asked so, any other value stays off the heap.
		list, _ := any(value).(listed)
		result.things = list.Things()
	}
	return Plan{Result: result}, nil
}

// ArgNames gives the names of the arguments, in order.
func ArgNames(args []schema.Property) []string {
	names := make([]string, len(args))
	for i, arg := range args {
		names[i] = arg.Name
	}
	return names
}
