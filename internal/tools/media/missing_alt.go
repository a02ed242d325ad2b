package media

import (
	"context"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// listMissingAlt reads the alt texts of the library's images, since WordPress cannot filter by them.
func listMissingAlt(ctx context.Context, c *tools.Call, media tools.Listing) (tools.Plan, error) {
	const counted, most = 1000, 20_000 // images that are read even if the page is full sooner, and at all
	if kind := c.Args.String("media_type"); kind != "" && kind != "image" {
		return tools.Plan{}, fault.BadArgument("media_type", "only images have alt text, so leave it out with missing_alt.")
	}
	query := media.Parameters(c)
	query.Set("media_type", "image")
	query.Set("_fields", "id,alt_text")
	query.Set("per_page", strconv.Itoa(tools.MaxPerPage))
	_, end := tools.PageBounds(c)
	var ids []int
	read, total := 0, 1
	for ; read < min(total, most) && (read < counted || len(ids) <= end); read += tools.MaxPerPage {
		query.Set("page", strconv.Itoa(read/tools.MaxPerPage+1))
		images, err := wordpress.List[field.Map](ctx, c.WP, media.Route, query)
		if err != nil {
			return tools.Plan{}, err
		}
		total = images.Total
		for _, image := range images.Items {
			if strings.TrimSpace(image.String("alt_text")) == "" {
				ids = append(ids, image.Int("id"))
			}
		}
	}
	page := tools.PageOf(c, ids)
	list := tools.List[field.Map]{Total: page.Total, Page: page.Page}
	if len(page.Items) > 0 {
		items, err := wordpress.Get[[]field.Map](ctx, c.WP, media.Route, url.Values{
			"include": {tools.JoinIDs(page.Items)}, "orderby": {"id"}, "per_page": query["per_page"], "_fields": {strings.Join(mediaFields, ",")},
		})
		if err != nil {
			return tools.Plan{}, err
		}
		for _, item := range items {
			item = field.Flatten(field.Pick(item, mediaFields))
			shapeMedia(c, item)
			list.Items = append(list.Items, item)
		}
	}
	if read < total {
		list.Note = fmt.Sprintf("total counts only among the newest %d of %d images. Later pages look further, up to %d.", read, total, most)
	}
	if c.WP.Authorization == "" {
		list.Note = strings.TrimSpace(list.Note + " Without the pii tier, images attached to unpublished or private posts are left out.")
	}
	return tools.Reply(list)
}
