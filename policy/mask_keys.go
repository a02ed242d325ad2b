package policy

import (
	"strings"
	"unicode"
)

// sensitivity is what a key's name says about its value.
type sensitivity uint8

const (
	ordinaryKey sensitivity = iota
	versionKey              // Its value may look like an IPv4 address, and is none.
	labelKey                // Its value names the next valueKey, as in a row of wp_options.
	valueKey
	emailKey
	ipKey
	agentKey
	personalKey
	secretKey
)

// keyEndings maps the last two words of a key, or else its last word, to what it holds.
var keyEndings = func() map[string]sensitivity {
	endings := map[string]sensitivity{}
	for kind, list := range map[sensitivity]string{
		ordinaryKey: "page_token next_token continuation_token cursor_token",
		versionKey:  "version versions ver tested requires",
		labelKey:    "key name",
		valueKey:    "value",
		emailKey:    "email emails e_mail email_address emailaddress",
		ipKey:       "ip ips ip_address ipaddress remote_addr forwarded_for",
		agentKey:    "user_agent useragent comment_agent ua",
		personalKey: `login username user_name nicename first_name last_name firstname lastname phone telephone
			phone_number address_1 address_2 address1 address2 street street_address postcode postal_code
			birthday birthdate of_birth`,
		secretKey: `password passwords passwd pass pwd passphrase password_hash secret secrets salt token
			session_tokens cookie authorization credentials apikey api_key api_keys private_key secret_key
			access_key activation_key license_key licence_key auth_key nonce_key in_key consumer_key
			encryption_key signing_key order_key card_number cvv cvc`,
	} {
		for ending := range strings.FieldsSeq(list) {
			endings[ending] = kind
		}
	}
	return endings
}()

// classifyKey reads a key in any of the usual spellings: user_email, userEmail, User-Email.
func classifyKey(key string) sensitivity {
	const longestEnding = 40
	var words strings.Builder
	previous := '_'
	for _, r := range key[max(0, len(key)-longestEnding):] {
		if !isAlphanumeric(r) {
			r = '_'
		} else if unicode.IsUpper(r) && unicode.IsLower(previous) {
			words.WriteByte('_')
		}
		if r != '_' || previous != '_' {
			words.WriteRune(unicode.ToLower(r))
		}
		previous = r
	}
	name := strings.TrimSuffix(words.String(), "_")
	last := strings.LastIndexByte(name, '_')
	if kind, ok := keyEndings[name[strings.LastIndexByte(name[:max(last, 0)], '_')+1:]]; ok {
		return kind
	}
	return keyEndings[name[last+1:]]
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

// byKey masks a value whose key says that it is personal or secret.
func (e Exposure) byKey(kind sensitivity, value string) string {
	switch kind {
	case secretKey:
		return removedMark
	case emailKey:
		return e.Email(value)
	case ipKey:
		return e.IP(value)
	case agentKey:
		return e.UserAgent(value)
	default:
		return e.Login(value)
	}
}

func (s sensitivity) private() bool { return s >= emailKey }
