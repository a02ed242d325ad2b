package media

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

var _ = tools.Declare(tools.Tool{
	Name: "get_media", Title: "Get media", Tier: policy.Read, Hints: tools.Reads,
	Description: "Get a file's facts, and look at it if it is an image.",
	Args:        []schema.Property{mediaIDArg},
	Run:         getMedia,
})

// An image costs a model tokens by its area, and clients limit its bytes.
const (
	modestPixels  = 1024 // on the longer side
	maxPixels     = 8000
	maxImageBytes = 512 << 10
)

// modelTypes are the images that models take.
var modelTypes = []string{"image/jpeg", "image/png", "image/gif", "image/webp"}

type contentBlock struct {
	Type     string `json:"type"`
	Text     string `json:"text,omitzero"`
	Data     []byte `json:"data,omitzero"`
	MimeType string `json:"mimeType,omitzero"`
}

func getMedia(ctx context.Context, c *tools.Call) (tools.Plan, error) {
	c.Target = "media:" + c.Args.String("id")
	wp := c.WP
	if c.UsePII(); c.Exposure() == policy.Hidden {
		wp = c.AsVisitor().WP // To an editor, WordPress also gives the files of private posts.
	}
	item, err := wordpress.Get[field.Map](ctx, wp, mediaResource.Route+"/"+c.Args.String("id"), url.Values{"_fields": {strings.Join(mediaFields, ",")}})
	if err != nil {
		return tools.Plan{}, tools.NeedPIIIfClosed(c, err)
	}
	item = field.Flatten(field.Pick(item, mediaFields))
	image, why, err := readImage(ctx, c, item)
	if err != nil {
		return tools.Plan{}, err
	}
	if shapeMedia(c, item); why != "" {
		item["note"] = schema.Quote("No image is attached: " + why)
	}
	plan, err := tools.Reply(item)
	if err == nil && image != nil {
		plan.Content, err = json.Marshal([]contentBlock{{Type: "text", Text: string(plan.JSON)}, *image}, field.JSONOptions)
		plan.JSON = nil
	}
	return plan, err
}

// readImage gives the first size that a model can take. Otherwise it says why there is none, if the file is an image.
func readImage(ctx context.Context, c *tools.Call, item field.Map) (image *contentBlock, why string, err error) {
	const tries = 3
	if strings.HasPrefix(item.String("mime_type"), "image/") {
		why = fmt.Sprintf("WordPress has no JPEG, PNG, GIF or WebP copy of it within %d KB.", maxImageBytes>>10)
	}
	sizes := modestSizes(item, why != "")
	for _, size := range sizes[:min(len(sizes), tries)] {
		address, err := c.WP.Home.Parse(size.String("source_url"))
		if err != nil {
			continue
		}
		file, err := c.ReadFile(ctx, address)
		if err != nil {
			return nil, "", err
		}
		switch kind := http.DetectContentType(file.Body); {
		case file.Status == 0 || file.Status/100 == 3:
			return nil, "the file is on another host, and the gateway reads only this site.", nil
		case file.Status != http.StatusOK:
			why = fmt.Sprintf("its address answers with HTTP %d.", file.Status)
		case len(file.Body) <= maxImageBytes && slices.Contains(modelTypes, kind):
			return &contentBlock{Type: "image", Data: file.Body, MimeType: kind}, "", nil
		}
	}
	return nil, why, nil
}

// modestSizes lists WordPress's copies of a file, and an image itself, best first: whole before cropped, and the largest
// that is modest before any that is not.
func modestSizes(item field.Map, isImage bool) (sizes []field.Map) {
	details := item.Object("media_details")
	copies := details.Object("sizes")
	for _, name := range slices.Sorted(maps.Keys(copies)) {
		if name != "full" || !isImage {
			sizes = append(sizes, copies.Object(name))
		}
	}
	if slices.Contains(modelTypes, item.String("mime_type")) {
		sizes = append(sizes, field.Merge(details, field.Pick(item, []string{"source_url"})))
	}
	side := func(size field.Map) int { return max(size.Int("width"), size.Int("height")) }
	rank := func(size field.Map) int {
		if side(size) > modestPixels {
			return modestPixels + side(size)
		}
		// Rounding leaves a scaled copy within a pixel of the original's proportions.
		if skew := size.Int("width")*details.Int("height") - size.Int("height")*details.Int("width"); max(skew, -skew) > side(details) {
			return modestPixels - side(size)
		}
		return -side(size)
	}
	slices.SortStableFunc(sizes, func(a, b field.Map) int { return cmp.Compare(rank(a), rank(b)) })
	return slices.DeleteFunc(sizes, func(size field.Map) bool { return size.Int("filesize") > maxImageBytes || side(size) > maxPixels })
}

// browserlessImages are the endings of images that WordPress takes, and that most browsers cannot show.
var browserlessImages = []string{"heic", "heif", "heics", "heifs", "tif", "tiff", "psd", "xcf"}

// verifyUpload goes by the file's address, which has another ending if WordPress has converted it.
func verifyUpload(_ context.Context, _ *tools.Call, e *tools.Edit, stored field.Map) string {
	if ending := fileExtension(stored.String("source_url")); e.Creating() && slices.Contains(browserlessImages, ending) {
		return fmt.Sprintf("Most visitors cannot see this image: few browsers show %s, and the site did not convert it. Upload it as JPEG, PNG or WebP.", strings.ToUpper(ending))
	}
	return ""
}
