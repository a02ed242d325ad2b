package console

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
)

// previewView is what the page's script needs. The gateway cannot fetch a preview: WordPress shows one only to a cookie.
type previewView struct {
	Title, Back, Site, Route, Texts string
	Own                             bool // it is of a proposal that was made as the visitor, and so belongs in their autosave
}

var previewScreen = newScreen[previewView]("preview.html", "/approvals", page.Frame{Title: "Preview", Fetches: true, ShowsSite: true})

// previewed are the fields that an autosave holds.
var previewed = []string{"title", "content", "excerpt"}

// preview takes the path of a proposal, or that of a set and an item's index.
func (v *visit) preview(ctx context.Context) error {
	var target, back string
	var after field.Map
	var own bool
	switch section, id, _ := strings.Cut(v.id, "/"); section {
	case "proposals":
		p, err := admin.ReviewProposal(ctx, v.Request, id)
		if err != nil {
			return err
		}
		target, back, after, own = fmt.Sprint("post:", p.Post), "/proposals/"+id, p.After, p.User == v.Caller.User.ID
	case "sets":
		id, place, _ := strings.Cut(id, "/")
		index, _ := strconv.Atoi(place)
		review, err := admin.ReviewSet(ctx, v.Request, id, index, 1)
		if err != nil || len(review.Page) == 0 {
			return cmp.Or[error](forPerson(err), errNoPage)
		}
		item := review.Page[0]
		_, after = field.Differing(item.Before, item.After)
		target, back = item.Target, fmt.Sprint("/sets/", review.ID, "?page=", item.Index/itemsPerPage+1, "#change-", item.Index+1)
	default:
		return errNoPage
	}
	post := v.names(ctx, target).Of(target)
	if post.Route == "" || !strings.HasPrefix(target, "post:") {
		return fault.BadRequest.Errorf("WordPress does not show you this post")
	}
	return previewScreen.show(ctx, v, previewView{
		Title: post.Name, Back: v.link(back), Site: v.URL, Route: v.WordPress.Route(post.Route), Own: own, Texts: string(field.Pick(after, previewed).JSON()),
	})
}
