package sources

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
)

// Server is a plugin's own MCP endpoint on the same site.
type Server struct {
	Path   string // under the site's URL, or of a REST route
	REST   bool
	Prefix string // for its tools' names
	Tools  Offers
	// Header, if there is one, is sent in place of the caller's application password.
	Header       http.Header
	Capabilities []string
}

func (s *Server) String() string {
	if s.REST {
		return "server /wp-json" + s.Path
	}
	return "server " + s.Path
}

func (s *Server) shared() bool { return len(s.Header) > 0 }

// serverTool is an item of tools/list.
type serverTool struct {
	Name        string         `json:"name"`
	Title       jsontext.Value `json:"title"`
	Description jsontext.Value `json:"description"`
	Input       jsontext.Value `json:"inputSchema"`
	Annotations jsontext.Value `json:"annotations"`
}

// optionalText reads what should be a string, and in PHP's hands may be null or false.
func optionalText(value jsontext.Value) (text string) {
	_ = json.Unmarshal(value, &text, lenient)
	return text
}

func (t *serverTool) hints() annotations {
	declared := schema.Members(t.Annotations)
	hint := func(name string) *bool {
		if kind := declared[name].Kind(); kind == 't' || kind == 'f' {
			return new(kind == 't')
		}
		return nil
	}
	return annotations{hint("readOnlyHint"), hint("destructiveHint"), hint("idempotentHint")}
}

func (p *peer) listTools(ctx context.Context, v asker) (all []serverTool, _ error) {
	params := schema.Args{}
	for range maxPages {
		result, err := p.call(ctx, v, "tools/list", params, false)
		if err != nil {
			return nil, err
		}
		for _, item := range result.Items("tools") {
			var tool serverTool
			if json.Unmarshal(item, &tool, lenient) == nil && tool.Name != "" {
				all = append(all, tool)
			}
		}
		if optionalText(result["nextCursor"]) == "" {
			return all, nil
		}
		params = schema.Args{"cursor": result["nextCursor"]}
	}
	return nil, errors.New("its list of tools does not end")
}

func (p *peer) list(ctx context.Context, v asker, abilities Offers) (f findings, _ error) {
	listed, err := p.listTools(ctx, v)
	if err != nil {
		return f, err
	}
	for i := range listed {
		p.addTool(&f, &listed[i])
	}
	for _, offer := range p.Tools {
		if !slices.ContainsFunc(listed, func(t serverTool) bool { return offer.matches(t.Name) }) {
			f.note(p.String(), "", "it lists no tool that matches %q to this user", offer.Pattern)
		}
	}
	if a, ok := findAdapter(p, listed); ok && len(abilities) > 0 {
		err = a.list(ctx, v, abilities, &f)
	}
	return f, err
}

func (p *peer) addTool(f *findings, t *serverTool) {
	source := p.String() + " " + strings.ReplaceAll(t.Name, " ", "_")
	o := &offered{
		origin: source, source: source, name: p.Prefix + t.Name, about: optionalText(t.Description), hints: t.hints(),
		title:        cmp.Or(optionalText(t.Title), optionalText(schema.Members(t.Annotations)["title"])),
		capabilities: p.Capabilities, shared: p.shared(),
	}
	f.see(o)
	if o.tiers = p.Tools.tiers(t.Name, isTrue(o.hints.readOnly)); o.tiers == 0 {
		if p.Tools.mayMatch(t.Name) {
			f.note(source, toolName(o.name), "a pattern under read or pii takes only tools that say they are read-only; name it in full to offer it")
		}
		return
	}
	var err error
	if o.input, err = schema.Repair(t.Input); err == nil && runsAnyAbility(t.Name, o.input) {
		f.note(source, toolName(o.name), reasonMetaTool)
		return
	}
	if bytes.Contains(t.Input, []byte(mirrorKey)) {
		p.mirrored.Store(t.Name, t.Input)
	} else {
		p.mirrored.Delete(t.Name)
	}
	o.send = func(ctx context.Context, c *tools.Call, args schema.Args) (tools.Result, error) {
		result, err := p.callTool(ctx, c, t.Name, args)
		return toolResult(result), err
	}
	f.add(o, p.Tools.names(t.Name), err)
}

func callParams(name string, args schema.Args) schema.Args {
	return schema.Args{"name": schema.Quote(name), "arguments": args.JSON()}
}

// callTool makes an agent's call.
func (p *peer) callTool(ctx context.Context, c *tools.Call, name string, args schema.Args) (schema.Args, error) {
	result, err := p.call(ctx, asker{c.WP, c.Caller}, "tools/call", callParams(name, args), !c.Tool.Hints.ReadOnly)
	if kind := optionalText(result["resultType"]); err == nil && kind != "" && kind != "complete" {
		return nil, fault.PluginServerError.Errorf("The plugin's MCP server wants a further exchange (%.40s), which the gateway does not relay.", kind)
	}
	return result, err
}

// toolResult keeps the content blocks. Structured content is added as text unless a block repeats it, as it should.
func toolResult(result schema.Args) tools.Result {
	out := tools.Result{IsError: result.Bool("isError")}
	blocks := result.Items("content")
	if structured := result["structuredContent"]; structured != nil && structured.Kind() != 'n' && firstJSON(result) == nil {
		blocks = append(blocks, schema.Args{"type": schema.Quote("text"), "text": schema.Quote(string(structured))}.JSON())
	} else if !result.Has("content") && result != nil { // some plugins return their data bare
		out.JSON = result.JSON()
		return out
	}
	out.Content, _ = json.Marshal(blocks, lenient) // They were read as JSON.
	return out
}

// firstJSON returns the first text block that holds an object or a list.
func firstJSON(result schema.Args) jsontext.Value {
	for _, b := range result.Objects("content") {
		if text := jsontext.Value(optionalText(b["text"])); (text.Kind() == '{' || text.Kind() == '[') && text.IsValid(lenient) {
			return text
		}
	}
	return nil
}
