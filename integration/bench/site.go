package main

import (
	"flag"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"sync"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

var upstreamPort = flag.Int("upstream-port", 0, "the loopback `port` of the fixed upstream, which answers a peer's GET /post (default: a free one)")

const (
	// directive keeps the quota on, but out of reach, and lets as many calls go upstream at once as the baseline does.
	directive = "allow write\ntrusted_ips 127.0.0.1\nrate_limit 100000000 1m\nconcurrency 16"
	// lastWords end each post, so that an answer which holds them holds the whole of it.
	lastWords = "Zebra crossings end this post."
	title     = "Yardstick post"
)

// bench is what the rows share: one real WordPress, and a fixed upstream in front of it.
type bench struct {
	t        rig.T
	site     *rig.Site
	posts    []int
	upstream *upstream
	// undo is run when a row ends.
	undo []func()
}

func newBench(t rig.T) *bench {
	b := &bench{t: t, site: rig.NewSite(t, rig.Benchmark)}
	for range 20 {
		b.posts = append(b.posts, b.addPost("publish"))
	}
	b.upstream = startUpstream(t, b.site, b.posts[0])
	return b
}

func (b *bench) addPost(status string) int {
	return b.site.AddPost(rig.Args{"post_title": title, "post_content": postContent(""), "post_status": status, "post_author": b.site.Editor.ID})
}

// sentences hold the quotes, links and non-ASCII text that JSON must escape.
const sentences = `The committee’s report, <a href="https://example.com/reports/spring">published in the spring</a>, found that ` +
	`<strong>most gardens</strong> are watered too often and too lightly. Roots stay near the surface, and the first dry week does the rest.`

func paragraph(text string) string {
	return "<!-- wp:paragraph -->\n<p>" + text + "</p>\n<!-- /wp:paragraph -->\n\n"
}

// otherBlocks are the commonest after paragraphs and headings.
const otherBlocks = `<!-- wp:image {"sizeSlug":"large"} -->
<figure class="wp-block-image size-large"><img src="https://example.com/garden.jpg" alt="A garden" /></figure>
<!-- /wp:image -->

<!-- wp:list -->
<ul class="wp-block-list"><!-- wp:list-item -->
<li>Water at dawn.</li>
<!-- /wp:list-item -->

<!-- wp:list-item -->
<li>Water deeply.</li>
<!-- /wp:list-item --></ul>
<!-- /wp:list -->

<!-- wp:quote -->
<blockquote class="wp-block-quote"><!-- wp:paragraph -->
<p>Less often, and more.</p>
<!-- /wp:paragraph --></blockquote>
<!-- /wp:quote -->

`

// postContent is 5 KB of block markup.
func postContent(opening string) string {
	var content strings.Builder
	content.WriteString(paragraph(opening+sentences) + otherBlocks)
	for section := 1; content.Len() < 4500; section++ {
		fmt.Fprintf(&content, "<!-- wp:heading {\"level\":3} -->\n<h3 class=\"wp-block-heading\">Part %d</h3>\n<!-- /wp:heading -->\n\n", section)
		content.WriteString(strings.Repeat(paragraph(sentences), 3))
	}
	return strings.TrimSpace(content.String() + paragraph(lastWords))
}

// serve starts a node that lasts until the row ends.
func (b *bench) serve(config rig.Config) *rig.Node {
	node := b.site.Serve(config)
	b.undo = append(b.undo, func() {
		node.Kill()
		must(b.t, os.RemoveAll(node.Dir)) // Its log is hundreds of megabytes.
	})
	return node
}

func (b *bench) endRow() {
	for _, undo := range b.undo {
		undo()
	}
	b.undo = nil
}

// upstream answers each read of a post with what WordPress said the first time, so that what is left to
// measure is the gateway. All else goes on to WordPress. Under another name on the site's port, it
// poses as a copy of the site there, and repeats every answer.
type upstream struct {
	site    *rig.Site
	address string
	post    string
	answers sync.Map // by method and URI

	mu sync.Mutex
	// postURI is how the gateway asks for a post.
	postURI string
}

func startUpstream(t rig.T, site *rig.Site, post int) *upstream {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(*upstreamPort)))
	must(t, err)
	u := &upstream{site: site, address: listener.Addr().String(), post: fmt.Sprint("rest_route=/wp/v2/posts/", post)}
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: u}}
	server.Start()
	t.Cleanup(server.CloseClientConnections)
	return u
}

func (u *upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	host := r.Host
	if r.URL.Path == "/post" {
		r.Method, r.RequestURI = http.MethodPost, u.askedURI()
	} else if !strings.HasPrefix(r.URL.RawQuery, u.post) && strings.HasPrefix(host, u.site.Host) {
		u.site.ServeHTTP(w, r)
		return
	}
	known, ok := u.answers.Load(r.Method + r.RequestURI)
	if !ok {
		known = u.learn(r)
	}
	answer := known.(*httptest.ResponseRecorder)
	body := answer.Body.Bytes()
	if strings.HasPrefix(r.URL.RawQuery, "rest_route=/&") && strings.HasSuffix(host, fmt.Sprint(":", u.site.Port)) {
		body = []byte(strings.ReplaceAll(string(body), strings.TrimPrefix(u.site.Origin, "http://"), host))
	}
	maps.Copy(w.Header(), answer.Header())
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(answer.Code)
	_, _ = w.Write(body)
}

func (u *upstream) learn(r *http.Request) *httptest.ResponseRecorder {
	u.mu.Lock()
	defer u.mu.Unlock()
	if strings.HasPrefix(r.URL.RawQuery, u.post) {
		u.postURI = r.RequestURI
	}
	r.Host = strings.TrimPrefix(u.site.Origin, "http://")
	answer := httptest.NewRecorder()
	u.site.ServeHTTP(answer, r)
	u.answers.Store(r.Method+r.RequestURI, answer)
	return answer
}

func (u *upstream) askedURI() string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.postURI
}

func (u *upstream) block() string { return "reverse_proxy " + u.address }
