package policy

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Address is where a request came from.
type Address struct {
	// IP is the zero value when the request came over a unix socket and no proxy named the client.
	IP netip.Addr
	// Unreliable says why IP may not be the client's own. Such an address earns no trust from a range.
	Unreliable string
	// Peer is the other end of the socket, as host:port. It is the proxy, if there is one.
	Peer string
}

func (a Address) String() string {
	if !a.IP.IsValid() {
		return "unknown"
	}
	return a.IP.String()
}

// Bucket names the address for counting. One IPv6 customer holds a whole /64.
func (a Address) Bucket() string {
	if a.IP.Is6() {
		return netip.PrefixFrom(a.IP, 64).Masked().String()
	}
	return a.String()
}

// In reports whether the address is certain and lies in one of the ranges.
func (a Address) In(ranges Ranges) bool {
	return a.Unreliable == "" && ranges.Contains(a.IP)
}

// Ranges are address ranges. An empty list holds nobody.
type Ranges []netip.Prefix

var privateRanges = []string{"192.168.0.0/16", "172.16.0.0/12", "10.0.0.0/8", "127.0.0.0/8", "fd00::/8", "::1"}

// ParseRanges reads addresses, CIDR ranges and the word private_ranges, which means what it does in Caddy.
func ParseRanges(lists ...string) (Ranges, error) {
	var ranges Ranges
	for _, word := range Words(lists...) {
		texts := []string{word}
		if strings.EqualFold(word, "private_ranges") {
			texts = privateRanges
		}
		for _, text := range texts {
			prefix, err := parseRange(text)
			if err != nil {
				return nil, fmt.Errorf("%q is not an address or a range: write it like 203.0.113.7, 203.0.113.0/24 or 2001:db8::/32", word)
			}
			if err := checkHostBits(text, prefix); err != nil {
				return nil, err
			}
			ranges = append(ranges, prefix)
		}
	}
	return ranges, nil
}

// checkHostBits finds one address before a prefix that has lost a digit, as /2 for /32, which would take in much of the Internet.
func checkHostBits(text string, meant netip.Prefix) error {
	written, err := netip.ParsePrefix(text)
	// These are the largest networks that one holder commonly has.
	if wide := meant.Bits() < 16 || meant.Addr().Is6() && meant.Bits() < 32; err == nil && wide && written != written.Masked() {
		return fmt.Errorf("%q stands for all of %s: write that if you mean it, or %s for the one address", text, meant, written.Addr())
	}
	return nil
}

func parseRange(text string) (netip.Prefix, error) {
	if ip, err := netip.ParseAddr(text); err == nil {
		return ip.Unmap().Prefix(ip.Unmap().BitLen())
	}
	prefix, err := netip.ParsePrefix(text)
	if err == nil && prefix.Addr().Is4In6() {
		return prefix.Addr().Unmap().Prefix(prefix.Bits() - 96)
	}
	return prefix.Masked(), err
}

// Contains reports whether ip lies in one of the ranges.
func (r Ranges) Contains(ip netip.Addr) bool {
	return slices.ContainsFunc(r, func(prefix netip.Prefix) bool { return prefix.Contains(ip) })
}
