package admin_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	gt "github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

// later outlasts all that a node has cached of a credential.
func later() { time.Sleep(2 * time.Minute) }

// install makes a WordPress with one published post, and lets time pass.
func install() *wptest.Site {
	later()
	defer later()
	wp := wptest.New(gt.URL)
	wp.AddPost(wptest.Post{Title: "Hello", Status: "publish"})
	return wp
}

func draft(agent gt.Agent, title string) { agent.Call("create_post", gt.Args{"title": title}).OK() }

// history gives those of the words that the agent finds in its list of changes.
func history(agent gt.Agent) string {
	listed, found := fmt.Sprint(agent.Call("list_changes", nil).OK().Get("items")), []string{}
	for _, word := range []string{"Early", "Late"} {
		if strings.Contains(listed, word) {
			found = append(found, word)
		}
	}
	return strings.Join(found, " ")
}

func earlier(t *testing.T, g *gt.Gateway) []string {
	t.Helper()
	names, err := g.Node.Earlier(t.Context(), gt.URL)
	g.Must(nil, err)
	return names
}

// asFirstRelease takes from the store what the first release did not keep.
func asFirstRelease(t *testing.T, g *gt.Gateway) {
	t.Helper()
	g.Node.Trail.Flush()
	g.Must(nil, g.Node.Store.Delete(t.Context(), store.Key{Site: gt.URL, Kind: "site", ID: "installation"}))
	g.Must(nil, g.Node.Store.Scan(t.Context(), gt.URL, "member", func(id string, _ []byte) error {
		return g.Node.Store.Delete(t.Context(), store.Key{Site: gt.URL, Kind: "member", ID: id})
	}))
	later()
}

func TestAnOlderWordPressThatMovesInIsAnotherInstallation(t *testing.T) {
	gt.Run(t, func(t *testing.T, g *gt.Gateway) {
		older := install()
		g.WP = install()
		draft(g.Token(g.WP.Editor, "write"), "Early")
		later()
		g.WP = older
		gt.Equal(t, "what its administrator sees", history(g.Basic(older.Admin)), "")
		gt.Equal(t, "what its editor sees", history(g.Basic(older.Editor)), "")
	})
}

func TestAUserWhoComesBeforeAnyProofKeepsWhatTheyMade(t *testing.T) {
	gt.Run(t, func(t *testing.T, g *gt.Gateway) {
		g.WP = install()
		draft(g.Token(g.WP.Editor, "write"), "Early")
		g.WP = install()
		author := g.Token(g.WP.Author, "write")
		draft(author, "Late")
		gt.Equal(t, "installations set aside on an author's word", len(earlier(t, g)), 0)
		later()
		gt.Equal(t, "what the administrator sees", history(g.Basic(g.WP.Admin)), "Late")
		gt.Equal(t, "what the author sees", history(author), "Late")
		page, err := admin.PageConnections(t.Context(), g.Person(g.WP.Admin), admin.Filter{}, "")
		g.Must(nil, err)
		gt.Equal(t, "connections", len(page.Connections), 1)
	})
}

func TestASiteThatLosesItsKnownUsersAndPostsKeepsItsHistory(t *testing.T) {
	gt.Run(t, func(t *testing.T, g *gt.Gateway) {
		g.WP = install()
		draft(g.Token(g.WP.Editor, "write"), "Early")
		later()
		g.WP.DeleteUser(g.WP.Editor)
		for _, post := range g.WP.Posts() {
			g.WP.EditPost(post.ID, func(p *wptest.Post) { p.Status = "trash" })
		}
		gt.Equal(t, "what a new administrator sees", history(g.Basic(g.WP.AddUser("hired", "administrator"))), "Early")
	})
}

func TestAnAdministratorWaitsUntilWordPressCanTell(t *testing.T) {
	gt.Run(t, func(t *testing.T, g *gt.Gateway) {
		g.WP = install()
		draft(g.Token(g.WP.Editor, "write"), "Early")
		later()
		g.WP.Fail("GET /wp/v2/users", http.StatusBadGateway)
		gt.Equal(t, "the status", g.Basic(g.WP.Admin).Ping().Status, http.StatusServiceUnavailable)
		later()
		gt.Equal(t, "what the administrator sees", history(g.Basic(g.WP.Admin)), "Early")
	})
}

func TestAKnownUserCostsNoFurtherRequest(t *testing.T) {
	gt.Run(t, func(t *testing.T, g *gt.Gateway) {
		g.WP = install()
		agents := []gt.Agent{g.Token(g.WP.Editor), g.Token(g.WP.Admin)}
		later()
		before := len(g.WP.Requests())
		for _, agent := range agents {
			agent.Ping()
		}
		gt.Equal(t, "requests", len(g.WP.Requests())-before, len(agents))
	})
}

func TestANewUserWithAnOldIDSeesOnlyTheirOwn(t *testing.T) {
	gt.Run(t, func(t *testing.T, g *gt.Gateway) {
		g.WP = install()
		draft(g.Basic(g.WP.Editor), "Early")
		later()
		heir := g.Basic(g.WP.Succeed(g.WP.Editor, "heir", "editor"))
		draft(heir, "Late")
		gt.Equal(t, "what the heir sees", history(heir), "Late")
		gt.Equal(t, "what the administrator sees", history(g.Basic(g.WP.Admin)), "Early Late")
	})
}

func TestWhatTheFirstReleaseStoredGoesToItsOwner(t *testing.T) {
	for name, door := range map[string]func(*gt.Gateway) gt.Agent{
		"a token":                 func(g *gt.Gateway) gt.Agent { return g.Token(g.WP.Editor, "write") },
		"an application password": func(g *gt.Gateway) gt.Agent { return g.Basic(g.WP.Editor) },
	} {
		for change, want := range map[string][2]string{"nothing": {"Early Late", "Early Late"}, "the user": {"Late", "Early Late"}, "the site": {"Late", "Late"}} {
			t.Run(name+", and then "+change+" is new", func(t *testing.T) {
				gt.Run(t, func(t *testing.T, g *gt.Gateway) {
					g.WP = install()
					draft(door(g), "Early")
					switch later(); change {
					case "the user":
						g.WP.Editor = g.WP.Succeed(g.WP.Editor, "heir", "editor")
					case "the site":
						g.WP = install()
					}
					// The first release would have let the newcomer in beside the old data.
					asFirstRelease(t, g)
					editor := door(g)
					draft(editor, "Late")
					asFirstRelease(t, g)
					gt.Equal(t, "what the editor sees", history(editor), want[0])
					gt.Equal(t, "what the administrator sees", history(g.Basic(g.WP.Admin)), want[1])
					gt.Equal(t, "what the editor sees then", history(editor), want[0])
				})
			})
		}
	}
}

func offline(g *gt.Gateway, url string) *gateway.Request {
	req, err := gateway.Offline(g.Node, new(*g.Operator().Endpoint), url)
	g.Must(nil, err)
	return req
}

func TestTheOperatorBringsBackASiteThatWasTakenForAnother(t *testing.T) {
	gt.Run(t, func(t *testing.T, g *gt.Gateway) {
		g.WP = install()
		draft(g.Basic(g.WP.Admin), "Early")
		g.WP = install() // as when an import has made every user anew
		gt.Equal(t, "what the administrator sees", history(g.Basic(g.WP.Admin)), "")
		g.Must(admin.Rename(t.Context(), offline(g, earlier(t, g)[0]), admin.Renaming{To: gt.URL}))
		for range 2 {
			gt.Equal(t, "what the administrator sees", history(g.Basic(g.WP.Admin)), "Early")
			later()
		}
		// The operator's word holds once.
		g.WP = install()
		gt.Equal(t, "what the next one sees", history(g.Basic(g.WP.Admin)), "")

		erased, err := admin.Erase(t.Context(), g.Operator(), admin.Erasure{Yes: true})
		g.Must(nil, err)
		gt.Equal(t, "earlier installations erased", len(erased.Earlier), 2)
		sites, err := g.Node.Store.Sites(t.Context())
		g.Must(nil, err)
		gt.Equal(t, "the sites that are kept", fmt.Sprint(sites), "[]")
	})
}

// failing is a store that takes so many writes, and then none.
type failing struct {
	store.Store
	left int
}

func (f *failing) Apply(ctx context.Context, changes []store.Change) []error {
	if f.left--; f.left >= 0 {
		return f.Store.Apply(ctx, changes)
	}
	return slices.Repeat([]error{store.ErrUnavailable}, len(changes))
}

func (f *failing) Put(ctx context.Context, key store.Key, value []byte, ttl time.Duration) error {
	return f.Apply(ctx, []store.Change{{Key: key, Force: true, Next: value, TTL: ttl}})[0]
}

func (f *failing) Delete(ctx context.Context, key store.Key) error {
	return f.Apply(ctx, []store.Change{{Key: key, Force: true}})[0]
}

func (f *failing) Swap(ctx context.Context, key store.Key, old, next []byte, ttl time.Duration) (bool, error) {
	if f.left--; f.left < 0 {
		return false, store.ErrUnavailable
	}
	return f.Store.Swap(ctx, key, old, next, ttl)
}

// cutShort runs a test for each of the writes at which the store may fail. It fails during what the test passes to cut.
func cutShort(t *testing.T, test func(t *testing.T, g *gt.Gateway, cut func(try func()))) {
	t.Parallel()
	const most = 45
	for writes := range most + 1 {
		t.Run(fmt.Sprint(writes), func(t *testing.T) {
			gt.Run(t, func(t *testing.T, g *gt.Gateway) {
				test(t, g, func(try func()) {
					f := &failing{g.Node.Store, writes}
					g.Node.Store = f
					try()
					if g.Node.Store = f.Store; writes == most && f.left < 0 {
						t.Errorf("there are more than %d writes, so the last ones were not tried", most)
					}
				})
			})
		})
	}
}

func intact(t *testing.T, g *gt.Gateway) {
	t.Helper()
	report, err := admin.VerifyRecords(t.Context(), g.Operator(), struct{}{})
	g.Must(nil, err)
	gt.Equal(t, "the trail's problems", fmt.Sprint(report.Problems), "[]")
	gt.Equal(t, "records of the draft", len(g.Records(audit.Filter{Tool: "create_post"})), 1)
}

func TestARenameThatIsCutShortLosesNothing(t *testing.T) {
	cutShort(t, func(t *testing.T, g *gt.Gateway, cut func(func())) {
		const other = "https://other.example"
		agent := g.Token(g.WP.Editor, "write")
		draft(agent, "Early")
		rename := func(from, to string) error {
			_, err := admin.Rename(t.Context(), offline(g, from), admin.Renaming{To: to})
			return err
		}
		var failed error
		if cut(func() { failed = rename(gt.URL, other) }); failed != nil {
			g.Must(nil, rename(gt.URL, other))
		}
		agent.Ping().Refused(http.StatusUnauthorized, "bad_token")
		g.Must(nil, rename(other, gt.URL))
		gt.Equal(t, "the history", history(agent), "Early")
		intact(t, g)
	})
}

func TestAReplacementThatIsCutShortMixesNothing(t *testing.T) {
	cutShort(t, func(t *testing.T, g *gt.Gateway, cut func(func())) {
		sites := map[string]*wptest.Site{}
		for _, title := range []string{"Early", "Late"} {
			g.WP = install()
			sites[title] = g.WP
			draft(g.Token(g.WP.Admin, "write"), title)
		}
		later()
		g.WP = sites["Early"]
		cut(func() {
			if listed := g.Basic(g.WP.Admin).Call("list_changes", nil); strings.Contains(listed.Body, "Late") {
				t.Errorf("the restored site sees %s", listed.Body)
			}
		})
		for _, title := range []string{"Early", "Late"} {
			later()
			g.WP = sites[title]
			gt.Equal(t, "the history", history(g.Basic(g.WP.Admin)), title)
			intact(t, g)
		}
	})
}
