package tokens

import (
	"errors"
	"path/filepath"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var (
	dawn  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	usual = Terms{Grace: 15 * time.Minute}
)

func approved() *Connection {
	return &Connection{ID: NewID(), Door: DoorOAuth, Tiers: policy.Read, Created: dawn, Expires: dawn.Add(CodeLife)}
}

func TestLifeOfAGrant(t *testing.T) {
	const day = 24 * time.Hour
	type use struct {
		at         time.Duration
		generation int
		newest     int // afterwards
		err        error
	}
	for name, story := range map[string]struct {
		terms Terms
		uses  []use
	}{
		"a code works once":               {usual, []use{{59 * time.Second, 0, 1, nil}, {59 * time.Second, 0, 1, ErrReused}}},
		"a code lasts a minute":           {usual, []use{{time.Minute, 0, 0, ErrEnded}}},
		"a code has no grace":             {usual, []use{{0, 0, 1, nil}, {0, 1, 2, nil}, {0, 0, 2, ErrReused}}},
		"a repeat eight minutes later":    {usual, []use{{0, 0, 1, nil}, {time.Hour, 1, 2, nil}, {time.Hour, 1, 2, nil}, {68 * time.Minute, 1, 2, nil}}},
		"a repeat does not extend grace":  {usual, []use{{0, 0, 1, nil}, {0, 1, 2, nil}, {14 * time.Minute, 1, 2, nil}, {15 * time.Minute, 1, 2, ErrReused}}},
		"a straggler gets the newest":     {usual, []use{{0, 0, 1, nil}, {0, 1, 2, nil}, {time.Minute, 2, 3, nil}, {2 * time.Minute, 1, 3, nil}}},
		"no grace":                        {Terms{}, []use{{0, 0, 1, nil}, {0, 1, 2, nil}, {0, 1, 2, ErrReused}}},
		"thirty days from the last use":   {usual, []use{{0, 0, 1, nil}, {29 * day, 1, 2, nil}, {58 * day, 2, 3, nil}, {88 * day, 3, 3, ErrEnded}}},
		"max_age":                         {Terms{MaxAge: 40 * day}, []use{{0, 0, 1, nil}, {29 * day, 1, 2, nil}, {40 * day, 2, 2, ErrEnded}}},
		"a store restored from a back-up": {usual, []use{{0, 0, 1, nil}, {day, 7, 8, nil}}},
	} {
		c := approved()
		for i, use := range story.uses {
			if err := c.advance(dawn.Add(use.at), use.generation, "key", story.terms); !errors.Is(err, use.err) || c.Grant.Generation != use.newest {
				t.Errorf("%s, use %d: got generation %d and %v, want %d and %v", name, i, c.Grant.Generation, err, use.newest, use.err)
			}
		}
	}
}

func TestRefreshingDoesNotProlongASuspendedConnection(t *testing.T) {
	c := approved()
	first := c.advance(dawn, 0, "key", usual)
	c.Suspended = dawn
	if err := errors.Join(first, c.advance(dawn.Add(time.Hour), 1, "key", usual)); err != nil || !c.Expires.Equal(dawn.Add(idleLife)) {
		t.Errorf("it expires at %s: %v", c.Expires, err)
	}
}

// However a client refreshes, a spent token works for the grace period less one step, never longer, in bounded space.
func TestGraceHoldsForEveryToken(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, now, spent := approved(), dawn, []time.Time{}
		for generation, pause := range rapid.SliceOfN(rapid.IntRange(0, 40), 2, 400).Draw(t, "seconds between refreshes") {
			now = now.Add(time.Duration(pause) * time.Second)
			spent = append(spent, now)
			if err := c.advance(now, generation, "key", usual); err != nil || len(c.Grant.Spent) > graceSteps+1 {
				t.Fatalf("%v, with %d spendings", err, len(c.Grant.Spent))
			}
		}
		generation := rapid.IntRange(1, len(spent)-1).Draw(t, "generation")
		now = now.Add(time.Duration(rapid.IntRange(0, 1000).Draw(t, "seconds later")) * time.Second)
		err, age := c.advance(now, generation, "key", usual), now.Sub(spent[generation])
		if age >= usual.Grace && !errors.Is(err, ErrReused) || age <= usual.Grace-usual.Grace/graceSteps && err != nil {
			t.Fatalf("a token that was spent %s ago gives %v", age, err)
		}
	})
}

func newManager(t testing.TB) *Manager {
	t.Helper()
	file := store.NewFile(filepath.Join(t.TempDir(), "store.db"))
	t.Cleanup(func() { _ = file.Close() })
	m := &Manager{Site: "https://example.com", Store: file, Keys: keyring.New(file), Cache: NewCache()}
	m.Keys.SetSecrets("a secret of some length")
	return m
}

func TestARefreshTokenHasOneSpellingAndOneSite(t *testing.T) {
	m, c := newManager(t), approved()
	c.Grant.Generation = 12
	c.Grant.KeyID, _, _ = m.Keys.Key(t.Context(), refreshPurpose(m.Site))
	token, _ := m.RefreshToken(t.Context(), c)
	if id, generation, err := m.ReadRefreshToken(t.Context(), token); id != c.ID || generation != 12 || err != nil {
		t.Fatalf("%s reads as %s, %d, %v", token, id, generation, err)
	}
	clone := *m
	clone.Site = "https://staging.example.com"
	if _, _, err := clone.ReadRefreshToken(t.Context(), token); !errors.Is(err, keyring.ErrInvalid) {
		t.Errorf("another site reads it: %v", err)
	}
	for i := range len(token) {
		for _, damaged := range []string{token[:i], token[:i] + "0" + token[i:], token[:i] + "-" + token[i+1:]} {
			if _, _, err := m.ReadRefreshToken(t.Context(), damaged); !errors.Is(err, keyring.ErrInvalid) {
				t.Errorf("%s: %v", damaged, err)
			}
		}
	}
}

// BenchmarkAuthenticate compares the two kinds of bearer token, once WordPress has vouched for their connections.
func BenchmarkAuthenticate(b *testing.B) {
	m := newManager(b)
	auth := AuthRequest{Doors: &Doors{Token: true, OAuth: true}, Endpoint: m.Site + "/mcp"}
	for _, door := range []string{DoorToken, DoorOAuth} {
		b.Run(door, func(b *testing.B) {
			c := Connection{ID: NewID(), Door: door, Tiers: policy.Read, Expires: time.Now().Add(time.Hour)}
			token := c.NewToken()
			if door == DoorOAuth {
				token, _, _ = m.AccessToken(b.Context(), &c, c.Tiers, m.Site, auth.Endpoint)
			}
			e := m.Cache.add(c.ID)
			e.stored.Store(&stored{Connection: c, until: c.Expires})
			e.verdict.Store(&verdict{user: &wordpress.User{}, until: c.Expires})
			auth.Authorization = "Bearer " + token
			for b.Loop() {
				if _, err := m.Authenticate(b.Context(), &auth); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
