package site

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

func TestALongChangeOfPolicyIsWholeUpToItsBound(t *testing.T) {
	ranges := func(count int) (p Policy) {
		p = Policy{}
		for i := range count {
			p["trusted_ips"] = append(p["trusted_ips"], fmt.Sprintf("10.%d.%d.0/24", i/256, i%256))
		}
		return p.digested(nil)
	}
	for _, count := range []int{1, 200, 5000} {
		records, named := Policy{}.changesTo(ranges(count)), 0
		for _, r := range records {
			more := 0
			_, _ = fmt.Sscanf(r.Detail, "and %d more", &more)
			if named += strings.Count(r.Detail, "added ") + more; len(r.Detail) > policyDetailBytes {
				t.Errorf("a detail has %d bytes", len(r.Detail))
			}
		}
		if named != count || len(records) > maxPolicyRecords {
			t.Errorf("%d records account for %d of %d ranges", len(records), named, count)
		}
	}
}

func TestOfNodesThatLoadOneChangeAtOnceOneRecordsIt(t *testing.T) {
	const url = "https://a.example"
	n, ctx := NewNode(store.NewFile(filepath.Join(t.TempDir(), "store.db")), ratelimit.NewMemory()), t.Context()
	defer n.Release()
	n.Keys.SetSecrets("a secret that is long enough")
	noteOf := func(secret string) []PolicyNote {
		stored, err := n.StoredPolicies(ctx, []string{url})
		if err != nil || strings.Contains(string(stored[0]), "hush") {
			t.Fatalf("the store holds %q: %v", stored, err)
		}
		return []PolicyNote{{Site: url, Stored: stored[0], Policy: Policy{"oauth": {Hidden("secret", secret)}}}}
	}
	baseline := n.NotePolicies(ctx, "", noteOf("hush 1"))
	both := noteOf("hush 2")
	first, second := n.NotePolicies(ctx, "", both), n.NotePolicies(ctx, "", both)
	again := n.NotePolicies(ctx, "", noteOf("hush 2"))
	page, err := n.Trail.List(ctx, audit.Query{Site: url})
	if err := errors.Join(baseline, first, again, err); err != nil || !errors.Is(second, store.ErrConflict) {
		t.Fatalf("%v, and the second node gets %v", err, second)
	}
	if !slices.EqualFunc(page.Records, []string{"changed secret"}, func(r audit.Record, detail string) bool { return r.Detail == detail }) {
		t.Errorf("the records are %+v", page.Records)
	}
}
