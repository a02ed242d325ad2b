package site

import (
	"errors"
	"path/filepath"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

func TestAPauseAfterAnImportStopsARequestUnderWay(t *testing.T) {
	const url = "https://a.example"
	for name, pause := range map[string]func(*Site) error{
		"stored": func(s *Site) error {
			_, err := s.UpdateSwitches(t.Context(), func(switches *Switches) { switches.Operator = PauseAll })
			return err
		},
		"held": func(s *Site) error { return s.Hold(Hold{Operator: PauseAll}) },
	} {
		n, ctx := NewNode(store.NewFile(filepath.Join(t.TempDir(), "store.db")), ratelimit.NewMemory()), t.Context()
		t.Cleanup(n.Release)
		n.Keys.SetSecrets("a secret that is long enough")
		underWay, _ := n.OpenSite(url)
		seen, readErr := underWay.ReadSwitches(ctx)
		n.Forget()
		later, _ := n.OpenSite(url)
		if err := errors.Join(readErr, pause(later)); err != nil {
			t.Fatal(err)
		}
		if verdict, err := underWay.Admit(ctx, seen, nil); !verdict.Stale || err != nil {
			t.Errorf("%s: the next step is admitted under the old switches: %v", name, err)
		}
		if now, err := underWay.CachedSwitches(ctx); err != nil || now.Operator != PauseAll {
			t.Errorf("%s: the request goes by %+v: %v", name, now, err)
		}
	}
}
