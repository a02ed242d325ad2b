package media

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fetch"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools/posts"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	maxUploadBytes     = 52 << 20 // In base64, it fits the default max_body.
	maxUploadRedirects = 5
	// The file is the request's body, so its texts travel in the URL, which web servers cap at 8 KB.
	maxUploadTextBytes = 6000
)

var _ = tools.Declare(tools.Tool{
	Name: "upload_media", Title: "Upload media", Tier: policy.Write, Capabilities: []string{"upload_files"}, Hints: tools.Hints{OpenWorld: true},
	Description: "Add a file of up to 52 MB to the media library. It is public at once. HTML, SVG and script need the dangerous tier.",
	Args: slices.Concat([]schema.Property{
		schema.String("data", "Base64, or a data: URL."),
		schema.Identifier("url", "Or fetch it from here.").MaxLength(4000),
		schema.Identifier("filename", "Such as photo.jpg. Default: the name in url.").MaxLength(200),
	}, mediaTexts, []schema.Property{
		schema.ID("post", "Attach it to this post."),
		schema.Identifier("type", "That post's type."),
	}),
	Run: func(ctx context.Context, c *tools.Call) (tools.Plan, error) {
		return mediaResource.Plan(ctx, c, &tools.Edit{Change: change.Change{Sent: field.Pick(c.Args, mediaResource.State)}})
	},
})

// inertExtensions are the kinds of file in which no browser and no web server runs anything.
var inertExtensions = strings.Fields(`jpg jpeg jpe gif png bmp tif tiff webp avif ico heic heif psd xcf
	mp4 m4v mov qt webm ogv mkv avi wmv mpeg mpg 3gp 3g2 flv mp3 m4a m4b aac ogg oga opus flac wav wma mid midi
	pdf txt csv tsv ics srt vtt rtf doc docx xls xlsx ppt pptx ppsx odt ods odp odg key numbers pages epub
	zip tar gz rar 7z woff woff2 ttf otf`)

// activeExtensions count anywhere in a name, because Apache serves page.html.txt by either.
var activeExtensions = strings.Fields("htm html shtml xhtml xht svg svgz xml xsl js mjs php phtml phar")

// sniffedExtensions name a file that came with no extension, by what http.DetectContentType says.
var sniffedExtensions = map[string]string{
	"image/jpeg": "jpg", "image/png": "png", "image/gif": "gif", "image/webp": "webp", "image/bmp": "bmp", "application/pdf": "pdf",
	"video/mp4": "mp4", "video/webm": "webm", "audio/mpeg": "mp3", "audio/wave": "wav", "application/ogg": "ogg",
}

// upload is a file on its way to the library.
type upload struct {
	name string
	url  string // where content comes from, once the step is made
	data []byte

	hadLocation bool
}

// prepareUpload names every tier that the upload needs. A URL is fetched only when the step is made, so
// that no request leaves the gateway for a call that is refused, only explained, or awaits approval.
func prepareUpload(ctx context.Context, c *tools.Call, e *tools.Edit) error {
	file, err := uploadFromArgs(c.Args)
	if err != nil {
		return err
	}
	if file.mayRun() {
		c.Need(policy.Dangerous, fmt.Sprintf("A browser or the web server might run %q.", file.name))
	}
	if err := needToAttach(ctx, c); err != nil {
		return err
	}
	for name := range e.Sent {
		e.Request.Query.Set(name, e.Sent.String(name))
	}
	e.Request.Query.Set("slug", posts.UploadSlug(file.name))
	if len(e.Request.Query.Encode()) > maxUploadTextBytes {
		return fault.BadArgument("description", "the texts are too long for an upload: upload the file with shorter ones, then call update_media")
	}
	e.Summary = "Upload " + file.name
	if source, err := url.Parse(file.url); err == nil && source.Host != "" {
		e.Summary += " from " + source.Host
	}
	e.Load = func(request *wordpress.Request) error {
		err := file.load(ctx, c, request)
		if file.hadLocation {
			e.Warning = "The photo's GPS position was removed, because anyone can download an upload."
		}
		return err
	}
	return nil
}

func needToAttach(ctx context.Context, c *tools.Call) error {
	if !c.Args.Has("post") {
		return nil
	}
	parent, err := posts.ReadPost(ctx, c, c.Args.String("type"), c.Args.Int("post"))
	if err != nil {
		return err
	}
	if posts.IsLive(parent.Status) {
		c.Need(policy.Publish, "The post is live, and its galleries show whatever is attached to it.")
	}
	return nil
}

func uploadFromArgs(args schema.Args) (*upload, error) {
	// The data is read in place, unless it has escapes.
	data, name := bytes.Trim(args["data"], `"`), args.String("filename")
	if bytes.IndexByte(data, '\\') >= 0 {
		data, _ = jsontext.AppendUnquote(make([]byte, 0, len(data)), args["data"]) // Checked arguments are valid.
	}
	file := &upload{url: args.String("url")}
	var err error
	if (len(data) == 0) == (file.url == "") {
		return nil, fault.BadArgument("data", "give either data (base64) or url")
	}
	if len(data) > 0 {
		file.data, err = decodeUpload(data)
	} else if source, err := url.Parse(file.url); err == nil && name == "" {
		name = source.Path
		// In /download.php?id=3, the ending names the script that serves the file.
		if ending := fileExtension(name); slices.Contains([]string{"php", "asp", "aspx", "ashx", "jsp", "cgi"}, ending) {
			name = name[:len(name)-len(ending)]
		}
	}
	file.name = cleanFilename(name)
	return file, err
}

// decodeUpload takes base64 in either alphabet, wrapped or not, with or without padding.
func decodeUpload(text []byte) ([]byte, error) {
	text = bytes.TrimSpace(bytes.TrimPrefix(text, []byte(field.ByteOrderMark)))
	if header, rest, found := bytes.Cut(text, []byte(",")); found && bytes.HasSuffix(bytes.ToLower(header), []byte(";base64")) {
		text = rest
	}
	holds := func(a, b byte) bool { return bytes.IndexByte(text, a) >= 0 || bytes.IndexByte(text, b) >= 0 }
	if holds(' ', '\t') { // The decoder itself skips line ends.
		text = slices.DeleteFunc(slices.Clone(text), func(b byte) bool { return b == ' ' || b == '\t' })
	}
	encoding := base64.RawStdEncoding
	if holds('-', '_') {
		encoding = base64.RawURLEncoding
	}
	data, err := encoding.AppendDecode(nil, bytes.TrimRight(text, "=\r\n"))
	switch {
	case err != nil:
		return nil, fault.BadArgument("data", "%v; send the file's bytes in base64, or give url", err)
	case len(data) == 0 || len(data) > maxUploadBytes:
		return nil, fault.BadArgument("data", "the file has %d bytes, and must have between 1 and %d", len(data), maxUploadBytes)
	}
	return data, nil
}

// cleanFilename leaves only what is safe in a header, and what WordPress will not strip: taking a
// character out could make another extension of the name than the one that was judged.
func cleanFilename(name string) string {
	const maxBytes = 200
	name = strings.Map(func(r rune) rune {
		if unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark) || r == '.' || r == '_' {
			return r
		}
		return '-'
	}, strings.TrimSpace(name[strings.LastIndexAny(name, `/\`)+1:]))
	name = strings.ToValidUTF8(name[max(0, len(name)-maxBytes):], "")
	return cmp.Or(strings.Trim(name, ".-_"), "upload")
}

func fileExtension(name string) string {
	return strings.ToLower(strings.TrimPrefix(path.Ext(name), "."))
}

func (u *upload) mayRun() bool {
	parts := strings.Split(strings.ToLower(u.name), ".")[1:]
	return len(parts) > 0 && !slices.Contains(inertExtensions, parts[len(parts)-1]) ||
		slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(activeExtensions, part) }) ||
		holdsMarkup(bytes.NewReader(u.data))
}

// holdsMarkup reports whether a browser could take the file for a page: it looks at the first bytes
// of whatever a web server sends with no type, as Caddy does for an extension that it does not know.
func holdsMarkup(file io.Reader) bool {
	for content := bufio.NewReader(file); ; {
		if r, _, err := content.ReadRune(); err != nil || !strings.ContainsRune(field.ByteOrderMark+" \t\r\n\f", r) {
			return r == '<'
		}
	}
}

// load gives the request the file. One from a URL is never in memory.
func (u *upload) load(ctx context.Context, c *tools.Call, request *wordpress.Request) error {
	if u.url == "" {
		request.Body = u.data
		return u.finish(request, inMemory(u.data), int64(len(u.data)))
	}
	file, err := c.Site.Fetcher.Download(ctx, u.url, fetch.Options{MaxBytes: maxUploadBytes, Redirects: maxUploadRedirects})
	switch {
	case memory.Refused(err), errors.Is(err, fetch.ErrDisk):
		return err
	case err != nil:
		return fault.FetchFailed.Errorf("url: %v. Nothing was uploaded.", err)
	case holdsMarkup(io.NewSectionReader(file, 0, file.Size())) && !c.Tiers().Has(policy.Dangerous):
		err = fault.ActiveUpload.Errorf("url: %s gave HTML or XML, which a browser might run. Give the URL of the file itself, not of a page that shows it. "+
			"To upload markup, give a filename with its own extension, which needs the dangerous tier.", blocks.Clip(u.url, 200))
	default:
		err = u.finish(request, file, file.Size())
	}
	if err != nil {
		_ = file.Close() // It was only read.
		return err
	}
	request.File = file
	return nil
}

// finish names the file in the request, and takes the position out of a photo.
func (u *upload) finish(request *wordpress.Request, content editable, size int64) (err error) {
	if fileExtension(u.name) == "" {
		head := make([]byte, 512)
		n, _ := content.ReadAt(head, 0) // A short file ends sooner.
		extension, known := sniffedExtensions[http.DetectContentType(head[:n])]
		if !known {
			return fault.BadArgument("filename", "give a name with an extension, such as notes.txt: the file's kind cannot be told from its content")
		}
		u.name += "." + extension
	}
	request.Filename = u.name
	u.hadLocation, err = removeLocation(u.name, content, size)
	return err
}
