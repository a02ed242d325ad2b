package field

import (
	"maps"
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
	if masked, err := exposure.JSON(suspect.JSON()); err == nil {
		maps.Copy(shown, schema.Members(masked))
	}
	return shown
}

// RefuseMasks catches an agent that sends back a value as it was shown, which would store the mask in its place.
func RefuseMasks(prefix string, sent, held Map) error {
	masked := Mask(Pick(held, slices.Collect(maps.Keys(sent))), policy.Hidden, true)
	for _, name := range slices.Sorted(maps.Keys(masked)) {
		if policy.HoldsMask(sent.String(name)) && !policy.HoldsMask(held.String(name)) && !Same(masked[name], held[name]) {
			return fault.BadArgument(prefix+name, "this holds a mask, and saving it would lose the real value. Leave it out to keep that.")
		}
	}
	return nil
}
