package tools

import (
	"context"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// ContentFormatArg goes beside an argument named content, which ConvertContent then converts.
var ContentFormatArg = schema.Enum("content_format", "", "blocks", "markdown")

// SendsMarkdown reports whether the call's content is Markdown.
func SendsMarkdown(c *Call) bool { return c.Args.String(ContentFormatArg.Name) == "markdown" }

// ConvertContent turns the content in sent into blocks, if the call says that it is Markdown. All checks then judge the blocks.
func ConvertContent(ctx context.Context, c *Call, sent field.Map) error {
	if !SendsMarkdown(c) || !sent.Has("content") {
		return nil
	}
	const treeBytes = 64 // for a byte of Markdown that is dense with formatting
	markdown := strings.TrimPrefix(sent.String("content"), field.ByteOrderMark)
	if err := memory.Need(ctx, memory.Request, treeBytes*min(len(markdown), blocks.MaxMarkdownBytes)); err != nil {
		return err
	}
	source, err := blocks.ParseMarkdown(ctx, markdown)
	if ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		return fault.BadArgument("content", "%v.", err)
	}
	library, err := libraryImages(ctx, c, source.Images())
	if err != nil {
		return err
	}
	markup, err := source.Blocks(library)
	if err != nil {
		return fault.BadArgument("content", "%v.", err)
	}
	sent["content"] = schema.Quote(markup)
	return nil
}

// maxLibraryImages bounds the look-ups of one call, since WordPress finds only one file name at a time.
const maxLibraryImages = 50

// resized is what WordPress adds to the name of an image's copy.
var resized = regexp.MustCompile(`(-scaled|-rotated)?(-\d+x\d+)?\.\w+$`)

// libraryImages finds the files that have these addresses. An image that is none of the library's stays without an id.
func libraryImages(ctx context.Context, c *Call, addresses []string) (map[string]blocks.Image, error) {
	own := map[string]*url.URL{}
	for _, address := range addresses {
		// A CDN serves uploads under another host's name.
		if u, err := c.WP.Home.Parse(address); err == nil && (u.Host == c.WP.Home.Host || strings.Contains(u.Path, "/uploads/")) {
			own[address] = u
		}
	}
	if len(own) > maxLibraryImages {
		return nil, fault.BadArgument("content", "it has %d images of this site, and one call takes %d. Add the rest with edit_block.", len(own), maxLibraryImages)
	}
	library := map[string]blocks.Image{}
	for address, u := range own {
		files, err := wordpress.Get[[]field.Map](ctx, c.WP, "/wp/v2/media", url.Values{
			"search":   {path.Join(monthFolder.FindString(path.Dir(u.Path)), resized.ReplaceAllString(path.Base(u.Path), ""))},
			"per_page": {"100"}, "_fields": {"id,source_url,media_details"},
		})
		if err := UnlessRefused(err); err != nil {
			return nil, err
		}
		for _, file := range files {
			if size := sizeAt(c, file, u); size != "" {
				library[address] = blocks.Image{ID: file.Int("id"), Size: size}
			}
		}
	}
	return library, nil
}

// monthFolder is part of the name that WordPress searches, and tells the many files apart that are called image.png.
var monthFolder = regexp.MustCompile(`\d{4}/\d\d$`)

// sizeAt names the size of a file that has the address, if one has.
func sizeAt(c *Call, file field.Map, address *url.URL) string {
	has := func(size field.Map) bool {
		u, err := url.Parse(size.String("source_url"))
		return err == nil && u.Path == address.Path && (u.Host == address.Host || address.Host == c.WP.Home.Host)
	}
	if has(file) {
		return "full"
	}
	sizes, found := file.Object("media_details").Object("sizes"), ""
	for name := range sizes {
		// Two sizes may share a file, and a plan must come out the same each time.
		if has(sizes.Object(name)) && (found == "" || name < found) {
			found = name
		}
	}
	return found
}
