package site

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Policy is a site's options as people read them: by name, each a set of values.
type Policy map[string][]string

// hiddenMark parts what a value shows from what it hides.
const hiddenMark = "\x00"

// Hidden is a value of a Policy that shows only its first part. Of the rest, the store gets a keyed digest.
func Hidden(shown, secret string) string { return shown + hiddenMark + secret }

// Shown is the part of a Policy's value that records give.
func Shown(value string) string {
	shown, _, _ := strings.Cut(value, hiddenMark)
	return shown
}

// PolicyNote says which policy a configuration gives a site.
type PolicyNote struct {
	Site string
	// Policy is nil for a site that has left the configuration.
	Policy Policy
	// Stored is what StoredPolicies gave.
	Stored []byte
}

func policyKey(site string) store.Key { return store.Key{Site: site, Kind: siteKind, ID: "policy"} }

// StoredPolicies gives what NotePolicies last stored for each site, or nil.
func (n *Node) StoredPolicies(ctx context.Context, sites []string) ([][]byte, error) {
	return store.LookupEach(ctx, n.Store, sites, policyKey)
}

const (
	// policyDetailBytes is what a record's detail holds, and maxPolicyRecords how many one option's change may take.
	policyDetailBytes = 256
	maxPolicyRecords  = 20
)

// NotePolicies stores each site's policy, and puts on its trail how that differs from the one before. Of the nodes
// that load the same change, only the first finds a difference. A site's first policy is no change.
func (n *Node) NotePolicies(ctx context.Context, requestID string, notes []PolicyNote) error {
	_, key, err := n.Keys.Key(ctx, "policy")
	if err != nil {
		return err
	}
	var changes []store.Change
	var records [][]audit.Record
	for _, note := range notes {
		var before Policy
		known := json.Unmarshal(note.Stored, &before) == nil && before != nil
		if !known && note.Policy == nil {
			continue
		}
		after := note.Policy.digested(key)
		if note.Policy == nil {
			after = maps.Clone(before)
			after["enabled"] = []string{"off"}
		}
		var changed []audit.Record
		if known {
			if changed = before.changesTo(after); changed == nil {
				continue
			}
		}
		next, _ := json.Marshal(after, jsontext.AllowInvalidUTF8(true)) // It has only text.
		changes, records = append(changes, store.Change{Key: policyKey(note.Site), Old: note.Stored, Next: next}), append(records, changed)
	}
	now := time.Now()
	for i, failed := range n.Store.Apply(context.WithoutCancel(ctx), changes) {
		if failed != nil {
			err = failed // After a conflict, the next try finds whether anything is left to record.
			continue
		}
		for _, record := range records[i] {
			record.Time, record.Site, record.RequestID = now, changes[i].Key.Site, requestID
			n.Trail.Write(record)
		}
	}
	return err
}

func (p Policy) digested(key []byte) Policy {
	digested := make(Policy, len(p))
	for option, values := range p {
		values = slices.Clone(values)
		for i, value := range values {
			if shown, secret, hides := strings.Cut(value, hiddenMark); hides {
				mac := hmac.New(sha256.New, key)
				mac.Write([]byte(secret))
				values[i] = Hidden(shown, fmt.Sprintf("%.8x", mac.Sum(nil)))
			}
			values[i] = strings.ToValidUTF8(values[i], "\uFFFD")
		}
		slices.Sort(values)
		digested[option] = slices.Compact(values)
	}
	return digested
}

// changesTo gives a record for each option that differs, or several if one cannot hold the difference.
func (p Policy) changesTo(after Policy) (records []audit.Record) {
	either := maps.Clone(p)
	maps.Copy(either, after)
	for _, option := range slices.Sorted(maps.Keys(either)) {
		for _, detail := range pack(differences(p[option], after[option])) {
			records = append(records, audit.Record{
				Event: audit.EventAdmin, Door: "config", Tool: audit.PolicyChange, Target: "option:" + option, Outcome: audit.OK, Detail: detail,
			})
		}
	}
	return records
}

// differences compares two sorted sets. A value of which only the hidden part differs has changed.
func differences(before, after []string) (phrases []string) {
	only := func(in, not []string) (shown []string) {
		for _, value := range in {
			if _, found := slices.BinarySearch(not, value); !found {
				shown = append(shown, Shown(value))
			}
		}
		return shown
	}
	added, removed := only(after, before), only(before, after)
	for _, value := range added {
		if _, found := slices.BinarySearch(removed, value); found {
			phrases = append(phrases, "changed "+value)
		} else {
			phrases = append(phrases, "added "+value)
		}
	}
	for _, value := range removed {
		if _, found := slices.BinarySearch(added, value); !found {
			phrases = append(phrases, "removed "+value)
		}
	}
	return phrases
}

// pack joins phrases into as few details as hold them.
func pack(phrases []string) (details []string) {
	for i, phrase := range phrases {
		switch last := len(details) - 1; {
		case last >= 0 && len(details[last])+len("; ")+len(phrase) <= policyDetailBytes:
			details[last] += "; " + phrase
		case len(details) == maxPolicyRecords-1 && i < len(phrases)-1:
			return append(details, fmt.Sprintf("and %d more", len(phrases)-i))
		default:
			details = append(details, phrase)
		}
	}
	return details
}
