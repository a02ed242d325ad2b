package policy

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"unicode/utf8"
)

// Privacy is a site's rule for callers who hold the pii tier. Callers without it never see
// personal data, whatever the rule.
type Privacy uint8

// The rules that the privacy option names.
const (
	PrivacyMask   Privacy = iota // Masked, unless the call asks to reveal.
	PrivacyStrict                // Always masked.
	PrivacyOff                   // Never masked.
)

var privacyNames = [...]string{PrivacyMask: "mask", PrivacyStrict: "strict", PrivacyOff: "off"}

// ParsePrivacy reads the privacy option. The empty string is the default.
func ParsePrivacy(text string) (Privacy, error) {
	for privacy, name := range privacyNames {
		if text == "" || strings.EqualFold(strings.TrimSpace(text), name) {
			return Privacy(privacy), nil
		}
	}
	return PrivacyMask, fmt.Errorf("unknown privacy %q: use mask, strict or off", text)
}

func (p Privacy) String() string { return privacyNames[p] }

// Exposure says how a call sees personal data, given whether its caller holds pii and whether it
// asked to reveal.
func (p Privacy) Exposure(pii, reveal bool) Exposure {
	switch {
	case !pii:
		return Hidden
	case p == PrivacyOff, p == PrivacyMask && reveal:
		return Revealed
	default:
		return Masked
	}
}

// Exposure is how much of a personal value one call may see. Secrets are removed at every exposure.
type Exposure uint8

// The exposures, from least to most.
const (
	Hidden   Exposure = iota // Nothing of it.
	Masked                   // Enough to tell values apart.
	Revealed                 // All of it.
)

const (
	hiddenMark  = "[hidden]"
	removedMark = "[removed]"
	stars       = "***"
)

// HoldsMask reports whether text has a mark that masking leaves in place of a value.
func HoldsMask(text string) bool {
	return strings.Contains(text, stars) || strings.Contains(text, hiddenMark) || strings.Contains(text, removedMark)
}

// maskShape matches [hidden], [removed], j***@, j***, 203.0.*.* and 2001:db8:*.
var maskShape = regexp.MustCompile(`\[(?:hidden|removed)\]|\*\*\*@|(?:^|["'=])\pL?\*\*\*(?:\\?["']|$)|\d\.\d+\.\*\.\*|[0-9a-f]:[0-9a-f]{1,4}:\*`)

// FindMask returns the first of those marks in a longer text, or "". Other rows of stars, as in comments and Markdown, pass.
func FindMask(text string) string {
	if !strings.Contains(text, "*") && !HoldsMask(text) {
		return ""
	}
	return maskShape.FindString(text)
}

func (e Exposure) show(value string, mask func(string) string) string {
	switch {
	case value == "" || e == Revealed:
		return value
	case e == Masked:
		return mask(value)
	default:
		return hiddenMark
	}
}

// Email masks an email address as j***@example.com.
func (e Exposure) Email(address string) string {
	return e.show(address, func(address string) string {
		local, domain, found := strings.Cut(address, "@")
		// Whatever follows a plain domain could be a second address.
		if !found || strings.ContainsAny(domain, "@ ,;") {
			return initial(address)
		}
		return initial(local) + "@" + domain
	})
}

// IP masks an address down to its network: 203.0.*.* or 2001:db8:*.
func (e Exposure) IP(address string) string {
	return e.show(address, func(address string) string {
		addr, err := netip.ParseAddr(address)
		if err != nil {
			return stars
		}
		b := addr.Unmap().AsSlice()
		if len(b) == 4 {
			return fmt.Sprintf("%d.%d.*.*", b[0], b[1])
		}
		return fmt.Sprintf("%x:%x:*", int(b[0])<<8|int(b[1]), int(b[2])<<8|int(b[3]))
	})
}

// Login masks a login name, or any other short personal value, as j***.
func (e Exposure) Login(name string) string { return e.show(name, initial) }

// UserAgent masks a user agent down to its first product name, as Mozilla/***.
func (e Exposure) UserAgent(agent string) string {
	return e.show(agent, func(agent string) string {
		product, _, found := strings.Cut(agent, "/")
		if !found || strings.ContainsAny(product, " @.:") {
			return initial(agent)
		}
		return product + "/" + stars
	})
}

// initial keeps the first character, unless that would be half of the value or more.
func initial(value string) string {
	if utf8.RuneCountInString(value) < 3 {
		return stars
	}
	first, _ := utf8.DecodeRuneInString(value)
	return string(first) + stars
}
