package posts

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// postVersion has one digest for each of versionParts, so that a stale one shows what changed.
type postVersion []string

var versionParts = []string{"content", "title", "status, slug or other fields"}

// version needs no second look at the post, because PHP always writes the same text as the same JSON.
func (p *Post) version() postVersion {
	return postVersion{shortDigest(p.Content.Raw, 8), shortDigest(p.Title.Raw, 4), shortDigest([]byte(p.Modified+p.Status+p.Slug), 4)}
}

func (v postVersion) String() string { return strings.Join(v, "-") }

func shortDigest(data []byte, length int) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:length])
}

// checkVersion refuses a call that names another version than the post's, and says what changed.
func checkVersion(ctx context.Context, c *tools.Call, p *Post) error {
	given, current := strings.ToLower(c.Args.String(versionArg.Name)), p.version()
	if given == "" || given == current.String() {
		return nil
	}
	old := postVersion(strings.Split(given, "-"))
	if len(old) != len(current) {
		return fault.StaleVersion.Errorf("version: %q is not a version of this post, so it may have changed. Read it with get_post, and pass the version that it gives.", given)
	}
	var changed []string
	for i, name := range versionParts {
		if old[i] != current[i] {
			changed = append(changed, name)
		}
	}
	stale := fault.StaleVersion.Errorf("The version is stale: the post's %s changed since you read it (last saved %s). Nothing was saved. "+
		"Read it again with get_post, and make your edit on that.", strings.Join(changed, " and "), p.Modified)
	stale.Fields = map[string]string{}
	if old[0] != current[0] {
		stale.Fields["diff"] = contentDiff(ctx, c, p, old[0])
	}
	if old[1] != current[1] {
		stale.Fields["title"] = blocks.Clip(p.Title.String(), 300)
	}
	return stale
}

// contentDiff shows how the content came to differ from the one with the digest. If no recent
// revision has that one, it compares with what the call sent, which shows what would be lost.
func contentDiff(ctx context.Context, c *tools.Call, p *Post, digest string) string {
	if revision := findRevision(ctx, c, p, digest); revision != nil {
		return tools.StaleDiff("the content that you read", revision.Content.String(), p.Content.String())
	}
	if c.Tool.Name == "update_post" && c.Args.Has("content") {
		return tools.StaleDiff("the content that you sent", c.Args.String("content"), p.Content.String())
	}
	return "WordPress keeps no revision of the content that you read."
}

// findRevision looks among the latest revisions for the content with a version's digest.
func findRevision(ctx context.Context, c *tools.Call, p *Post, digest string) *Post {
	// It only adds to a refusal, so a failure is the same as no match.
	revisions, _ := wordpress.Get[[]Post](ctx, c.WP, p.route()+"/revisions", url.Values{"context": {"edit"}, "per_page": {"5"}, "_fields": {"id,content"}})
	for _, revision := range revisions {
		if revision.version()[0] == digest {
			return &revision
		}
	}
	return nil
}

// VersionOf is the version of a post as WordPress gives it, or "" if that is no post.
func VersionOf(answer jsontext.Value) string {
	var p Post
	if json.Unmarshal(answer, &p) != nil {
		return ""
	}
	return p.version().String()
}
