package sources

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/builtin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// abilityPages answers as WordPress lists abilities, and at once, so that only the gateway's own time is measured.
type abilityPages []string

func newAbilityPages(count int) (pages abilityPages) {
	const ability = `{"name":"acme/report-%d","label":"Report","description":"Gives one of the shop's reports, for a range of days.",` +
		`"meta":{"annotations":{"readonly":true}},"input_schema":{"type":"object","properties":{"days":{"type":"integer","required":true},` +
		`"status":{"type":"array","items":{"type":"string","enum":["open","paid"]}},"after":{"type":["string","null"],"format":"date-time"}}}}`
	for first := 0; first <= count; first += abilitiesPage {
		var items []string
		for n := first; n < min(first+abilitiesPage, count); n++ {
			items = append(items, fmt.Sprintf(ability, n))
		}
		pages = append(pages, "["+strings.Join(items, ",")+"]")
	}
	return pages
}

func (p abilityPages) RoundTrip(r *http.Request) (*http.Response, error) {
	page, err := strconv.Atoi(r.URL.Query().Get("page"))
	if err != nil {
		return nil, err
	}
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	_, err = w.WriteString(p[page-1])
	return w.Result(), err
}

func Benchmark500Abilities(b *testing.B) {
	const count = 500
	wp := wordpress.Client{
		Home: &url.URL{Scheme: "https", Host: "example.com"}, Transport: newAbilityPages(count), Timeout: time.Minute, Slots: wordpress.NewSlots(1),
	}
	visitor := Viewer{SignIn: func() (wordpress.Client, string) { return wp, "" }}
	load := func(b *testing.B) *Cache {
		b.Helper()
		shelf := NewCache(&Config{Abilities: Offers{{policy.Read, "acme/*"}}, Refresh: time.Hour}, wp.Home.String(), nil, zap.NewNop())
		if view := shelf.View(b.Context(), visitor); len(view.Catalogue.All()) != len(builtin.Catalogue().All())+count {
			b.Fatal(view.Problems)
		}
		return shelf
	}
	b.Run("load", func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			load(b)
		}
	})
	b.Run("list", func(b *testing.B) {
		shelf, w := load(b), &httptest.ResponseRecorder{}
		access, request := policy.Access{Allowed: policy.Read, Granted: policy.Read}, mcp.Request{ID: jsontext.Value("1")}
		b.ReportAllocs()
		for b.Loop() {
			reply := mcp.NewReply(nil, false)
			if err := reply.Tools(&request, shelf.View(b.Context(), visitor).Catalogue.Declarations(&access)); err != nil {
				b.Fatal(err)
			}
			reply.Send(w)
		}
	})
}
