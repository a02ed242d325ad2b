package integration

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const consoleSecret = "a-secret-for-the-console-0123456789abcdef"

func consoleStore(path string) string { return "store file " + path + "\nsecret " + consoleSecret }

// consoleSample is how much made-up data a site gets.
type consoleSample struct {
	records  int    // of the last day
	rareUser string // has three of them, far apart
	users    int    // each has two connections, and a share of the records
	askers   int    // so many of those connections have five requests for approval, one of them undecided
}

func consoleSampleUser(n int) string { return fmt.Sprintf("user%04d", n) }

// write fills a store that no node has open, and closes it.
func (s consoleSample) write(t testing.TB, to store.Store, site string) {
	t.Helper()
	keys := keyring.New(to)
	keys.SetSecrets(consoleSecret)
	keeper, book := tokens.Manager{Site: site, Store: to}, approvals.Book{Site: site, Store: to, Keys: keys, Now: time.Now}
	for i := range 2 * s.users {
		c := tokens.Connection{
			ID: tokens.NewID(), Door: tokens.DoorToken, Name: "Sample", User: consoleSampleUser(i / 2), UserID: 1000 + i/2, Tiers: policy.Read, Created: time.Now(),
		}
		rig.Equal(t, "the error", keeper.Add(t.Context(), &c), nil)
		if i < s.askers {
			consoleSampleRequests(t, book, &c)
		}
	}
	s.writeRecords(t, audit.New(to, keys), site)
	rig.Equal(t, "the error", to.Close(), nil)
}

func consoleSampleRequests(t testing.TB, book approvals.Book, c *tokens.Connection) {
	t.Helper()
	for i := range 5 {
		answer, err := book.Ask(t.Context(), approvals.Request{
			Caller: c.ID, Door: c.Door, Client: c.Name, User: c.User, UserID: c.UserID,
			Tool: "update_post", Digest: []byte(strconv.Itoa(i)), Tiers: policy.Publish, Summary: "Publish a sample",
		}, func() approvals.Details { return approvals.Details{} })
		if answer.State = approvals.Denied; err == nil && i > 0 {
			_, err = book.Decide(t.Context(), answer.Request)
		}
		rig.Equal(t, "the error", err, nil)
	}
}

func (s consoleSample) writeRecords(t testing.TB, trail *audit.Trail, site string) {
	t.Helper()
	defer trail.Close()
	random, start := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-24*time.Hour)
	trail.Configure(zap.NewNop(), 0, 0)
	for i := range s.records {
		// Busier at some hours than at others.
		at := float64(i) / float64(s.records)
		at += 0.1*math.Sin(2*math.Pi*at) + 0.005*math.Sin(14*math.Pi*at)
		record := audit.Record{
			Time: start.Add(time.Duration(at * float64(24*time.Hour))), Site: site, RequestID: fmt.Sprintf("%016x", random.Uint64()),
			Event: audit.EventCall, User: "writer", Door: tokens.DoorToken, Client: "Nightly report", IP: "203.0.113.7",
			Tool: []string{"get_post", "list_posts", "search"}[random.IntN(3)], Tiers: []string{"read"}, Outcome: audit.OK, Duration: 40 * time.Millisecond,
		}
		if s.users > 0 {
			record.User = consoleSampleUser(random.IntN(s.users))
		}
		if s.rareUser != "" && i%(s.records/3+1) == 0 {
			record.User = s.rareUser
		} else if random.IntN(16) == 0 {
			record.Outcome, record.Reason = audit.Refused, "tool_not_granted"
		}
		if trail.Write(record); i%5000 == 0 {
			_, err := trail.List(t.Context(), audit.Query{Site: site, Limit: 1}) // It waits for what is queued.
			rig.Equal(t, "the error", err, nil)
		}
	}
}

// BenchmarkConsole loads pages from the real binary. The site has a million records of 5,000 users, 10,000 connections,
// and 500 requests for approval.
func BenchmarkConsole(b *testing.B) {
	b.Run("file", func(b *testing.B) {
		path := filepath.Join(b.TempDir(), "store.db")
		benchmarkConsole(b, store.NewFile(path), consoleStore(path))
	})
	b.Run("redis", func(b *testing.B) {
		url := redistest.Start(b).URL
		redis, err := store.NewRedis(store.RedisOptions{URL: url})
		rig.Equal(b, "the error", err, nil)
		benchmarkConsole(b, redis, "store redis "+url+"\nsecret "+consoleSecret)
	})
}

func benchmarkConsole(b *testing.B, to store.Store, app string) {
	b.Helper()
	site := rig.NewSite(b)
	rare := site.AddUser("writer", "author")
	// A few less than the million that a site keeps, so that none is pruned.
	consoleSample{records: 999_900, rareUser: rare.Login, users: 5000, askers: 100}.write(b, to, site.URL)
	node := site.Serve(rig.Config{App: app})
	owner, author := consoleSignIn(b, node, site.Admin), consoleSignIn(b, node, rare)
	for _, page := range []struct {
		name       string
		visitor    *consoleVisitor
		path, want string
	}{
		{"overview", owner, "?period=month", `id="calls">93`},
		{"connect", owner, "/connect", "Make the token"},
		{"connections", owner, "/connections", "user0024"},
		{"last connections", owner, "/connections?from=user4975", "user4999"},
		{"tools", owner, "/tools", "get_post"},
		{"activity", owner, "/activity", "Older"},
		{"activity, no match", owner, "/activity?tool=absent", "No record matches"},
		{"activity, never together", owner, "/activity?user=user0001&outcome=error", "No record matches"},
		{"approvals", owner, "/approvals", "Publish a sample"},
		{"rare user's overview", author, "?period=month", `id="calls">3<`},
		{"rare user's connections", author, "/connections", "No agent is connected"},
		{"rare user's activity", author, "/activity", "Nightly report"},
	} {
		b.Run(page.name, func(b *testing.B) {
			request := page.visitor.request("GET", page.path, nil)
			for b.Loop() {
				page.visitor.client.For(b).Do(request).Expect(200, page.want)
			}
		})
	}
}
