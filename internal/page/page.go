// Package page is the frame of every page that the gateway shows a person: one layout, one stylesheet, and headers
// under which a page loads nothing from elsewhere and cannot be framed.
package page

import (
	"bytes"
	"crypto/sha256"
	_ "embed" // For the layout and the stylesheet.
	"encoding/base64"
	"html/template"
	"net/http"
)

var (
	//go:embed layout.html
	layout string
	//go:embed style.css
	style string
)

// Frame is what the layout shows around a page.
type Frame struct {
	Title string
	Site  string // the site's URL
	Wide  bool   // for tables; a page is otherwise one narrow card
	// Leaves says that a form's answer redirects to another origin, which Chromium cancels under form-action 'self'.
	Leaves bool
	// Fetches says that the page's script sends requests to its own origin.
	Fetches bool
	// ShowsSite says that the page puts one of the site's own into a frame's srcdoc, which inherits this page's policy.
	// Styles, images and fonts may then come from anywhere. Scripts still may not.
	ShowsSite bool
}

// Extras are a page's additions to the frame. Style and Script are sent inline, and allowed by their digests.
type Extras struct {
	Style, Script string
	Funcs         template.FuncMap
}

// Template is a page that shows a T.
type Template[T any] struct {
	html   *template.Template
	style  template.CSS
	script template.JS
	policy string
	// looks is the part of the policy for styles and images.
	looks string
}

// New parses a page, and panics if it is wrong. source defines "body", and may define "nav", which joins the top bar.
// Both get the T. The function `tiers` turns a policy.Tiers into a []Tier.
func New[T any](source string, extras Extras) *Template[T] {
	html := template.New("layout").Funcs(template.FuncMap{"tiers": Tiers, "bare": Bare}).Funcs(extras.Funcs)
	html = template.Must(template.Must(html.Parse(layout)).Parse(source))
	css := style + extras.Style
	policy := "default-src 'none'; base-uri 'none'; frame-ancestors 'none'"
	if extras.Script != "" {
		policy += "; script-src " + digest(extras.Script)
	}
	looks := "; img-src data:; style-src " + digest(css)
	return &Template[T]{html: html, style: template.CSS(css), script: template.JS(extras.Script), policy: policy, looks: looks} //nolint:gosec // Both are embedded files.
}

func digest(source string) string {
	sum := sha256.Sum256([]byte(source))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

// Send writes the page.
func (t *Template[T]) Send(w http.ResponseWriter, status int, frame Frame, data T) {
	var body bytes.Buffer
	err := t.html.Execute(&body, struct {
		Frame
		Style  template.CSS
		Script template.JS
		Data   T
	}{frame, t.style, t.script, data})
	header := w.Header()
	protect(header)
	if err != nil {
		http.Error(w, "The page could not be drawn: "+err.Error(), http.StatusInternalServerError)
		return
	}
	policy := t.policy + t.looks
	if frame.ShowsSite {
		policy = t.policy + "; img-src * data:; font-src * data:; media-src *; style-src * 'unsafe-inline'"
	}
	if !frame.Leaves {
		policy += "; form-action 'self'"
	}
	if frame.Fetches {
		policy += "; connect-src 'self'"
	}
	header.Set("Content-Security-Policy", policy)
	header.Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = body.WriteTo(w) // The browser has left.
}

// Redirect answers with 303, so that a form's fields are never posted on.
func Redirect(w http.ResponseWriter, location string) {
	protect(w.Header())
	w.Header().Set("Location", location)
	w.WriteHeader(http.StatusSeeOther)
}

func protect(header http.Header) {
	header.Set("Cache-Control", "no-store")
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Robots-Tag", "noindex")
	if header.Get("Referrer-Policy") != "no-referrer" {
		// Under no-referrer a form's Origin would be "null".
		header.Set("Referrer-Policy", "same-origin")
	}
}
