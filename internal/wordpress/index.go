package wordpress

import (
	"context"
	"net/url"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Index is what a site says of itself at the root of its REST API.
type Index struct {
	Name           string         `json:"name"`
	Description    string         `json:"description"`
	Home           string         `json:"home"`
	URL            string         `json:"url"` // of WordPress's own files
	Timezone       string         `json:"timezone_string"`
	GMTOffset      jsontext.Value `json:"gmt_offset"` // hours, as a number or a string
	Namespaces     []string       `json:"namespaces"`
	Authentication jsontext.Value `json:"authentication"`
}

// Index reads the site's description.
func (c Client) Index(ctx context.Context) (Index, error) {
	return Get[Index](ctx, c, "/", url.Values{"_fields": {"name,description,home,url,timezone_string,gmt_offset,namespaces,authentication"}})
}

// AuthorizeURL is the page at which a person approves a new application password. It fails when they are off.
func (i Index) AuthorizeURL() (string, error) {
	var ways struct {
		Passwords struct {
			Endpoints struct {
				Authorization string `json:"authorization"`
			} `json:"endpoints"`
		} `json:"application-passwords"`
	}
	// With no way to sign in, the value is [].
	if json.Unmarshal(i.Authentication, &ways) != nil || ways.Passwords.Endpoints.Authorization == "" {
		return "", errPasswordsOff()
	}
	return ways.Passwords.Endpoints.Authorization, nil
}

func errPasswordsOff() *fault.Error {
	return fault.PasswordsOff.Errorf("Application passwords are off in WordPress: a plugin disables them, as Wordfence does by default, or WordPress believes that it is on plain HTTP. " +
		"The operator can find out which with `caddy wpmcp doctor`.")
}
