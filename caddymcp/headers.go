package caddymcp

import (
	"cmp"
	"io"
	"net/http"
	"reflect"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// ownHeaders protect the gateway's replies, or give them their meaning. Where the gateway sets one, its value stands.
var ownHeaders = [...]string{
	"Cache-Control", "Content-Security-Policy", "X-Frame-Options", "Cross-Origin-Opener-Policy", "Referrer-Policy", "X-Content-Type-Options",
	"X-Robots-Tag", "Content-Type", "Content-Disposition", "Location", "Set-Cookie", "Www-Authenticate", "Retry-After",
}

// cacheHeaders overrule Cache-Control at a CDN or a proxy.
var cacheHeaders = [...]string{"Cdn-Cache-Control", "Cloudflare-Cdn-Cache-Control", "Surrogate-Control", "Edge-Control", "X-Accel-Expires", "Expires"}

// keepHeaders returns a writer on which the site's `header` directives cannot weaken a reply of the gateway's.
// Their other fields, such as Strict-Transport-Security, still apply.
//
// A directive that is deferred, as any that deletes a field is, acts in a writer that wraps the server's, after the
// handler has had its say. So the values are noted above all such writers, and put back beneath them.
func keepHeaders(w http.ResponseWriter) http.ResponseWriter {
	dropCacheHeaders(w.Header())
	lowest := lowestWrapper(w)
	if lowest == nil {
		return w
	}
	noter := &headerNoter{ResponseWriterWrapper: caddyhttp.ResponseWriterWrapper{ResponseWriter: w}}
	lowest.ResponseWriter = &headerRestorer{caddyhttp.ResponseWriterWrapper{ResponseWriter: lowest.ResponseWriter}, noter}
	return noter
}

func dropCacheHeaders(header http.Header) {
	for _, name := range cacheHeaders {
		delete(header, name)
	}
}

// serverPackage has the writers of the server itself, which leave headers alone.
var serverPackage = reflect.TypeFor[caddyhttp.Server]().PkgPath()

// lowestWrapper finds the wrapper nearest to the connection, or nil if no handler has wrapped the server's writers.
func lowestWrapper(w http.ResponseWriter) (lowest *caddyhttp.ResponseWriterWrapper) {
	wrapped := false
	for outer, wraps := w.(unwrapper); wraps; outer, wraps = outer.Unwrap().(unwrapper) {
		writer := reflect.Indirect(reflect.ValueOf(outer))
		if wrapped = wrapped || writer.Type().PkgPath() != serverPackage; wrapped {
			lowest = cmp.Or(wrapperOf(writer), lowest)
		}
	}
	return lowest
}

type unwrapper interface{ Unwrap() http.ResponseWriter }

// wrapperOf returns the wrapper that Caddy's writers embed, or nil. Their own types are private.
func wrapperOf(writer reflect.Value) (wrapper *caddyhttp.ResponseWriterWrapper) {
	if writer.Kind() == reflect.Struct && writer.NumField() > 0 && writer.Field(0).CanInterface() {
		wrapper, _ = reflect.TypeAssert[*caddyhttp.ResponseWriterWrapper](writer.Field(0))
	}
	return wrapper
}

type headerNoter struct {
	caddyhttp.ResponseWriterWrapper
	noted  bool
	values [len(ownHeaders)][]string
}

func (n *headerNoter) WriteHeader(status int) {
	header := n.Header()
	for i, name := range ownHeaders {
		n.values[i] = append([]string(nil), header[name]...) // A directive that replaces text does so in place.
	}
	n.noted = true
	n.ResponseWriter.WriteHeader(status)
}

func (n *headerNoter) Write(body []byte) (int, error) {
	if !n.noted {
		n.WriteHeader(http.StatusOK)
	}
	return n.ResponseWriter.Write(body)
}

// ReadFrom hides the wrapper's, which would pass Write by.
func (n *headerNoter) ReadFrom(r io.Reader) (int64, error) { return io.Copy(struct{ io.Writer }{n}, r) }

type headerRestorer struct {
	caddyhttp.ResponseWriterWrapper
	noter *headerNoter
}

func (r *headerRestorer) WriteHeader(status int) {
	header := r.Header()
	for i, values := range r.noter.values {
		if values != nil {
			header[ownHeaders[i]] = values
		}
	}
	dropCacheHeaders(header)
	r.ResponseWriter.WriteHeader(status)
}
