package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
)

// hubSitesAtOnce is how many sites one call asks at first. It asks as many more each second, so that sites which hang
// do not keep it from the others.
const hubSitesAtOnce = 16

// askSites runs ask for each site on a goroutine of its own, and hands the answers to take on the caller's. It does not
// wait past patience for those that are left, whose context it ends.
func askSites[T any](ctx context.Context, hub *Request, sites []string, patience time.Duration,
	ask func(ctx context.Context, hub *Request, site string) T, take func(at int, answer T),
) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(patience, safe.Func(cancel)).Stop()
	answers, started := make(chan func(), len(sites)), 0
	start := func(more int) {
		for ; more > 0 && started < len(sites); more, started = more-1, started+1 {
			// All draw on the hub's share of memory, so that many sites make it no larger.
			at, own, account := started, new(*hub), memory.From(ctx).Split(0)
			own.Retain() // The request holds the node, so this cannot fail.
			safe.Go(func() {
				deliver := func() {}
				defer func() { account.Close(); own.Release(); answers <- deliver }()
				if answer := ask(memory.With(ctx, account), own, sites[at]); ctx.Err() == nil {
					deliver = func() { take(at, answer) }
				}
			})
		}
	}
	second := time.NewTicker(time.Second)
	defer second.Stop()
	start(hubSitesAtOnce)
	for left := len(sites); left > 0; {
		select {
		case deliver := <-answers:
			left--
			deliver()
			start(1)
		case <-second.C:
			start(hubSitesAtOnce)
		case <-ctx.Done():
			return
		}
	}
}

// pickSites gives the sites that the texts name, each once. A text that names none stays, to get an error of its own.
func (req *Request) pickSites(texts ...string) (sites []string) {
	seen := map[string]bool{}
	add := func(site string) {
		if !seen[site] {
			seen[site], sites = true, append(sites, site)
		}
	}
	for _, text := range texts {
		if member, err := req.findMember(text); err == nil {
			add(member.Site)
		} else if strings.TrimSpace(text) != "*" {
			add(fmt.Sprintf("%.200s", text))
		} else if !seen["*"] {
			seen["*"] = true
			for _, member := range req.Caller.Connection.Hub.Members {
				add(member.Site)
			}
		}
	}
	return sites
}

// callSites makes a call that only reads on many sites.
func (c *call) callSites(ctx context.Context, texts []string, arguments jsontext.Value) (tools.Result, error) {
	if tool := builtin.Catalogue().Find(c.name); tool != nil && !tool.Hints.ReadOnly {
		return tools.Result{}, notARead(c.name)
	}
	if len(arguments) > smallBody {
		return tools.Result{}, fault.TooLarge.Errorf("A call on several sites takes at most %d bytes of arguments. Send less.", smallBody)
	}
	name := c.name
	return c.gather(ctx, c.req.pickSites(texts...), c.req.Endpoint.Timeout, func(ctx context.Context, hub *Request, site string) siteItem {
		// Each site parses the arguments for itself.
		if err := memory.Need(ctx, memory.Request, mcp.Cost(arguments)); err != nil {
			return hub.failedItem(site, err)
		}
		result := hub.callSite(ctx, site, name, arguments, true)
		defer result.Recycle()
		return hub.resultItem(site, result)
	})
}

// siteItem is one site's part of a result.
type siteItem struct {
	json   jsontext.Value
	failed bool
}

// gather makes a result of an item for each site. It holds no more than one result may: past that, the largest items go.
func (c *call) gather(ctx context.Context, sites []string, patience time.Duration, ask func(context.Context, *Request, string) siteItem) (tools.Result, error) {
	const copies = 3 // The result holds the items again, and the reply holds that, quoted.
	hub, items, size := c.req, make([]siteItem, len(sites)), 0
	put := func(at int, item siteItem) { size, items[at] = size+len(item.json)-len(items[at].json), item }
	late := fault.WordPressTimeout.Errorf("The site did not answer within the %g seconds that the hub waits for several. Ask it alone, with site.", patience.Seconds())
	for at, site := range sites {
		put(at, hub.failedItem(site, late))
	}
	askSites(ctx, hub, sites, patience, ask, func(at int, item siteItem) {
		for put(at, item); size > tools.MaxResult; {
			largest := 0
			for i := range items {
				if len(items[i].json) > len(items[largest].json) {
					largest = i
				}
			}
			put(largest, hub.failedItem(sites[largest], fault.ResultTooLarge.Errorf(
				"This site's result is left out, since those of all the sites pass %d MiB. Ask it alone, with site, or ask for less.", tools.MaxResult>>20)))
		}
		if err := memory.Need(ctx, memory.Result, copies*size); err != nil {
			put(at, hub.failedItem(sites[at], err))
		}
	})
	result := struct {
		Total  int              `json:"total"`
		Failed int              `json:"failed"`
		Items  []jsontext.Value `json:"items"`
	}{Total: len(items)}
	for _, item := range items {
		if result.Items = append(result.Items, item.json); item.failed {
			result.Failed++
		}
	}
	c.note(fmt.Sprintf("%d sites, %d failed", result.Total, result.Failed))
	reply, err := tools.Reply(result)
	if ctx.Err() != nil {
		return tools.Result{}, ctx.Err()
	}
	return reply.Result, err
}

// newItem puts the site before the members of an object.
func newItem[T any](site string, members T, failed bool) siteItem {
	rest, _ := json.Marshal(members, field.JSONOptions) // It holds only text, and JSON that is valid.
	item, _ := jsontext.AppendQuote([]byte(`{"site":`), site)
	return siteItem{slices.Concat(item, []byte(","), rest[1:]), failed}
}

func (req *Request) failedItem(site string, err error) siteItem {
	return newItem(site, req.failed(fault.From(err)).JSON, true)
}

// resultItem holds a result's text. An image would be of no use as a part of one.
func (req *Request) resultItem(site string, result tools.Result) siteItem {
	value := result.JSON
	if value == nil {
		var blocks []struct {
			Type string `json:"type"`
			Text string `json:"text"`
		}
		_ = json.Unmarshal(result.Content, &blocks, field.JSONOptions) // What is no list of blocks has no text.
		var texts []string
		for _, block := range blocks {
			if block.Type != "text" {
				block.Text = fmt.Sprintf("(A block of the type %.20q is left out. Call with site to get it.)", block.Type)
			}
			texts = append(texts, block.Text)
		}
		value = jsontext.Value(strings.TrimSpace(strings.Join(texts, "\n")))
	}
	if !value.IsValid() {
		value, _ = jsontext.AppendQuote(nil, value) // Bytes that are not UTF-8 are replaced.
	}
	if !result.IsError {
		return newItem(site, map[string]jsontext.Value{"result": value}, false)
	}
	if fields := field.Parse(value); fields.String("request_id") == req.RequestID {
		return newItem(site, value, true)
	}
	return newItem(site, struct {
		Error  jsontext.Value `json:"error"`
		Reason fault.Reason   `json:"reason"`
	}{value, fault.ToolError}, true)
}
