package caddymcp

import (
	"net/netip"
	"strings"
	"testing"
)

func TestAForgedEntryGainsNoTrustAndDodgesNoCount(t *testing.T) {
	proxy := netip.MustParseAddr("10.0.0.1")
	for _, row := range []struct {
		list, chosen string // chosen is what Caddy makes of the list
		strict       bool
		want         string
		certain      bool
	}{
		{"198.51.100.7", "198.51.100.7", false, "198.51.100.7", true},
		{"::ffff:198.51.100.7", "::ffff:198.51.100.7", true, "198.51.100.7", true},
		{"192.0.2.1, 198.51.100.7", "192.0.2.1", false, "198.51.100.7", false},
		{"192.0.2.1, 198.51.100.7", "198.51.100.7", true, "198.51.100.7", true},
		{"198.51.100.7, 10.0.0.2", "198.51.100.7", true, "198.51.100.7", true},
		{"192.0.2.1, [2001:db8::1]:5555", "192.0.2.1", true, "2001:db8::1", false},
		{"192.0.2.1, unknown", "192.0.2.1", true, "10.0.0.1", false},
		{"junk", "10.0.0.1", false, "10.0.0.1", false},
		{"", "10.0.0.1", true, "10.0.0.1", false},
	} {
		list := strings.FieldsFunc(row.list, func(r rune) bool { return r == ',' })
		got := forwardedAddress(parseAddress(row.chosen), proxy, list, row.strict)
		if got.String() != row.want || (got.Unreliable == "") != row.certain {
			t.Errorf("%q, strict %v: got %+v", row.list, row.strict, got)
		}
	}
}
