package signin

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

type role struct{ name, capabilities string }

// roles are WordPress's own, from the lowest, each with the usual capabilities that it is the first to have.
var roles = []role{
	{"Subscriber", "read"},
	{"Contributor", "edit_posts delete_posts"},
	{"Author", "publish_posts upload_files edit_published_posts delete_published_posts"},
	{"Editor", "edit_others_posts edit_pages edit_others_pages publish_pages moderate_comments manage_categories read_private_posts"},
	{"Administrator", "manage_options list_users edit_users activate_plugins edit_theme_options"},
}

// roleWith says who has one of the capabilities.
func roleWith(capabilities []string) string {
	var others []string
	least := len(roles)
	for _, capability := range capabilities {
		at := slices.IndexFunc(roles, func(r role) bool { return slices.Contains(strings.Fields(r.capabilities), capability) })
		if at < 0 {
			others = append(others, "a role with the capability `"+capability+"`")
		} else {
			least = min(least, at)
		}
	}
	if least < len(roles) {
		others = slices.Insert(others, 0, "at least the role "+roles[least].name)
	}
	return strings.Join(others, ", or ")
}

// offerOtherAccount adds a link to a refusal of the account. Starting again would only find the same user logged in.
// No connection has come of the state, so it still serves.
func (f Flow[T]) offerOtherAccount(ctx context.Context, refusal error, given wordpress.Password, state string) error {
	entrance, err := f.entrance(ctx)
	if err != nil {
		return refusal
	}
	entrance.Login = cmp.Or(entrance.Login, entrance.usualLogin())
	login, err := entrance.ForVisitor(entrance.Page(given.Name, given.AppID, f.successURL(state)))
	if err != nil {
		return refusal
	}
	login.RawQuery += "&reauth=1" // The login page then forgets who is logged in.
	problem := page.Explain(refusal)
	problem.Retry = fault.Link{Label: "Use another account", URL: login.String()}
	return problem
}
