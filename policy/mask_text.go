package policy

import (
	"net/netip"
	"regexp"
	"strings"
)

// Each of these begins with a literal, which lets regexp skip ordinary text at the speed of a search.
var (
	secretShapes = []*regexp.Regexp{
		regexp.MustCompile(`\$(?:[PH]\$|(?:wp\$)?2[aby]\$|argon2(?:id?|d)\$|generic\$)[\w$./+=,\\-]{20,}`), // Password hashes.
		regexp.MustCompile(`wpmcp_[\w-]{32,}`),
		regexp.MustCompile(`-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?`),
	}
	// An avatar's URL holds a hash of its owner's email address, against which a guess can be tested.
	avatarShape = regexp.MustCompile(`/avatar\\?/[0-9a-f]{32,64}`)
)

var (
	emailShape  = regexp.MustCompile(`[\pL\pN][\pL\pN._%+'-]*(?:@|%40)(?:[\pL\pN-]+\.)+\pL{2,}`)
	retinaImage = regexp.MustCompile(`(?i)\.(?:png|jpe?g|gif|webp|avif|svg)$`) // logo@2x.png
	// What stands between a key and its value in PHP, JSON, serialized PHP, a query or an env file.
	assignment = regexp.MustCompile(`^(?:["']\]?\s*(?:,|=>?|:|;s:\d+:)\s*["']|\s*=\s*["']|=)`)
)

// Text masks plain text: secrets, email addresses and IP addresses by their shape, and values that
// code or configuration assigns to a telling key. Time is linear in the text.
func (e Exposure) Text(text string) string {
	for _, shape := range secretShapes {
		text = replaceShape(shape, text, removedMark)
	}
	return e.Addresses(e.assignments(text))
}

// Addresses masks only the email and IP addresses in text. It suits prose, such as a comment.
func (e Exposure) Addresses(text string) string {
	if e == Revealed {
		return text
	}
	text = replaceShape(avatarShape, text, "/avatar/"+hiddenMark)
	text = replaceEmails(text, func(address string) string { return e.Email(strings.Replace(address, "%40", "@", 1)) })
	return replaceRuns(text, ".:", e.ipsInRun)
}

// Emails lists the email addresses in a text.
func Emails(text string) (addresses []string) {
	replaceEmails(text, func(address string) string {
		addresses = append(addresses, address)
		return address
	})
	return addresses
}

func replaceShape(shape *regexp.Regexp, text, mark string) string {
	if prefix, _ := shape.LiteralPrefix(); !strings.Contains(text, prefix) {
		return text
	}
	return shape.ReplaceAllLiteralString(text, mark)
}

// nextRun finds the next stretch of letters, digits and joiners at or after from.
func nextRun(text string, from int, joiners string) (start, end int) {
	start = len(text)
	for i, r := range text[from:] {
		inside := isAlphanumeric(r) || strings.ContainsRune(joiners, r)
		if inside && start == len(text) {
			start = from + i
		} else if !inside && start < len(text) {
			return start, from + i
		}
	}
	return start, len(text)
}

// splicer builds a changed copy of a text, and copies nothing if nothing changes.
type splicer struct {
	text   string
	out    strings.Builder
	copied int
}

func (s *splicer) replace(start, end int, with string) {
	if with != s.text[start:end] {
		s.out.WriteString(s.text[s.copied:start])
		s.out.WriteString(with)
		s.copied = end
	}
}

func (s *splicer) String() string { return s.out.String() + s.text[s.copied:] }

func replaceRuns(text, joiners string, replace func(run string) string) string {
	result := splicer{text: text}
	for start, end := nextRun(text, 0, joiners); start < end; start, end = nextRun(text, end, joiners) {
		result.replace(start, end, replace(text[start:end]))
	}
	return result.String()
}

func replaceEmails(text string, replace func(address string) string) string {
	if !strings.Contains(text, "@") && !strings.Contains(text, "%40") {
		return text
	}
	return replaceRuns(text, "._%+'-@", func(run string) string {
		if !strings.ContainsAny(run, "@%") {
			return run
		}
		return emailShape.ReplaceAllStringFunc(run, func(address string) string {
			if retinaImage.MatchString(address) {
				return address
			}
			return replace(address)
		})
	})
}

// ipsInRun masks an address that stands alone, after a label ("ip:…") or before a port.
func (e Exposure) ipsInRun(run string) string {
	if strings.Count(run, ".") < 3 && strings.Count(run, ":") < 2 {
		return run
	}
	if masked := e.wholeIP(run); masked != run {
		return masked
	}
	if label, rest, found := strings.Cut(run, ":"); found {
		if masked := e.wholeIP(rest); masked != rest {
			return label + ":" + masked
		}
	}
	parts := strings.Split(run, ":")
	for i, part := range parts {
		parts[i] = e.wholeIP(part)
	}
	return strings.Join(parts, ":")
}

func (e Exposure) wholeIP(text string) string {
	address := strings.TrimRight(text, ".:")
	// "Face::add" is valid IPv6, and far more likely PHP.
	if _, err := netip.ParseAddr(address); err != nil || !strings.ContainsAny(address, "0123456789") {
		return text
	}
	return e.IP(address) + text[len(address):]
}

// assignments masks the x in define('DB_PASSWORD', 'x'), "user_login":"x", api_key=x and their like.
func (e Exposure) assignments(text string) string {
	const joiners, longestAssignment = "_-", 32
	result := splicer{text: text}
	for start, end := nextRun(text, 0, joiners); end < len(text); start, end = nextRun(text, end, joiners) {
		if rest := text[end:]; !strings.ContainsAny(rest[:1], `"'=`) && !strings.HasPrefix(rest, " =") {
			continue
		}
		kind := classifyKey(text[start:end])
		if !kind.private() {
			continue
		}
		operator := assignment.FindString(text[end:min(len(text), end+longestAssignment)])
		// After a comma, only a constant's value follows for sure: anything else may be a list of names.
		if operator == "" || strings.Contains(operator, ",") && text[start:end] != strings.ToUpper(text[start:end]) {
			continue
		}
		start = end + len(operator)
		end = start + valueLength(text[start:], operator[len(operator)-1])
		if start < end {
			result.replace(start, end, e.byKey(kind, text[start:end]))
		}
	}
	return result.String()
}

// valueLength measures a value that follows opener, which is a quote or an equals sign.
func valueLength(text string, opener byte) int {
	closers := " \t\r\n&\"'<"
	if opener != '=' {
		closers = string(opener) + "\n"
	}
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' {
			i++
		} else if strings.IndexByte(closers, text[i]) >= 0 {
			return i
		}
	}
	return len(text)
}
