package field

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// PluginPrefix starts the name of a plugin's field in a post's state, as in "fields.seo.title".
const PluginPrefix = "fields."

// Mask masks a state as results are masked. Authors' texts stay as they are, unless personal
// says that the thing is a record of a person. Secrets never stay.
func Mask(state Map, exposure policy.Exposure, personal bool) Map {
	return mask(state, exposure, personal, nil)
}

var (
	mailLink = regexp.MustCompile(`mailto:[^\s"<>?\\]+`)
	// contactDetail matches a telephone number, a postcode or a street with its number, and not a bare name.
	contactDetail = regexp.MustCompile(`^[^@]*\d[^@]*$`)
)

// MaskContent is Mask for a thing that the site at host publishes, whose own contact details are content. Those are the
// addresses at its domain, those that it links to with mailto:, and whatever the state's texts or the further ones show.
func MaskContent(state Map, exposure policy.Exposure, host string, texts ...string) Map {
	for name, value := range state {
		if value.Kind() == '"' && name != "password" && !strings.HasPrefix(name, PluginPrefix) {
			texts = append(texts, state.String(name))
		}
		texts = append(texts, mailLink.FindAllString(string(value), -1)...)
	}
	// Comparing each of many details with a long text would take quadratic time.
	const shortestDetail, mostDetails = 5, 100
	shown, addresses, details := strings.Join(texts, "\n"), map[string]bool{}, 0
	for _, address := range policy.Emails(shown) {
		addresses[strings.ToLower(address)] = true
	}
	domain := "@" + strings.TrimPrefix(strings.ToLower(host), "www.")
	return mask(state, exposure, false, func(text string) bool {
		if contactDetail.MatchString(text) {
			details++
			return len(text) >= shortestDetail && details <= mostDetails && strings.Contains(shown, text)
		}
		text = strings.ToLower(strings.TrimSpace(text))
		return addresses[text] || strings.HasSuffix(text, domain) && strings.Count(text, "@") == 1 && !strings.Contains(text, " ")
	})
}

func mask(state Map, exposure policy.Exposure, personal bool, published func(string) bool) Map {
	shown, suspect := Map{}, Map{}
	for name, value := range state {
		switch {
		case personal && (name == "name" || name == "author_name"):
			// Until a user picks another, the display name is the login name.
			shown[name] = schema.Quote(exposure.Login(state.String(name)))
		case personal || name == "password" || strings.HasPrefix(name, PluginPrefix) || value.Kind() == '{':
			suspect[name] = value
		default:
			shown[name] = value
		}
	}
	if masked, err := exposure.JSONExcept(suspect.JSON(), published); err == nil {
		maps.Copy(shown, schema.Members(masked))
	}
	return shown
}

// RefuseMasks catches an agent that sends back a value as it was shown, which would store the mask in its place.
func RefuseMasks(prefix string, sent, held Map) error {
	masked := Mask(Pick(held, slices.Collect(maps.Keys(sent))), policy.Hidden, true)
	for _, name := range slices.Sorted(maps.Keys(masked)) {
		if policy.HoldsMask(sent.String(name)) && !policy.HoldsMask(held.String(name)) && !Same(masked[name], held[name]) {
			return fault.BadArgument(prefix+name, "this holds a mask, and saving it would lose the real value. Leave it out to keep that, or read it with reveal, which needs the pii tier.")
		}
	}
	return nil
}
