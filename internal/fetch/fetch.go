// Package fetch is the one way in which the gateway reads a URL that a client names.
//
// Addresses are checked in the dialer, after name resolution and on every connection, so neither
// a redirect nor a DNS answer that changes can lead to a private address.
package fetch

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
)

const (
	defaultMaxBytes = 1 << 20
	defaultTimeout  = time.Minute
	stepTimeout     = 10 * time.Second // To connect, and to shake hands.
	maxHeaderBytes  = 64 << 10
)

var (
	// ErrAddress means that the URL leads to an address that is not public.
	ErrAddress = errors.New("it leads to a private or reserved address, which the gateway does not fetch from")
	// ErrTooLarge means that the body is over Options.MaxBytes.
	ErrTooLarge = errors.New("it is too large")
	// ErrGone means that the server answered 404 or 410.
	ErrGone = errors.New("it is gone")
)

// Fetcher reads public http and https URLs. It is safe for concurrent use, and holds no
// connection between calls.
type Fetcher struct {
	transport *http.Transport
}

// Options bound one fetch.
type Options struct {
	MaxBytes  int64         // Of the body, after decompression. Default: 1 MiB.
	Redirects int           // How many to follow. Default: none.
	Accept    string        // The Accept header. Default: anything.
	Timeout   time.Duration // For the whole fetch. Default: one minute.
}

// Response is a 200 answer, read whole.
type Response struct {
	Header http.Header
	Body   []byte
}

// New returns a Fetcher that reaches public addresses, and those in allow.
func New(allow []netip.Prefix) *Fetcher {
	dialer := &net.Dialer{
		Timeout: stepTimeout,
		Control: func(_, address string, _ syscall.RawConn) error {
			target, err := netip.ParseAddrPort(address)
			if err != nil || !reachable(target.Addr(), allow) {
				return ErrAddress
			}
			return nil
		},
	}
	// Proxy stays nil: through a proxy, the dialer would check the proxy's address, not the target's.
	return &Fetcher{transport: &http.Transport{
		DialContext:            dialer.DialContext,
		TLSHandshakeTimeout:    stepTimeout,
		MaxResponseHeaderBytes: maxHeaderBytes,
		DisableKeepAlives:      true,
	}}
}

// Get reads address. Any status but 200 is an error. Errors are fit to show to the client: they
// name no address that a host name resolved to, and hold nothing of the body.
func (f *Fetcher) Get(ctx context.Context, address string, options Options) (*Response, error) {
	var body bytes.Buffer
	header, err := f.copy(ctx, address, options, &body, func(size int) error { return memory.Need(ctx, memory.Answer, 2*size) })
	if err != nil {
		return nil, err
	}
	return &Response{Header: header, Body: body.Bytes()}, nil
}

// copy writes the body at address to w. It calls room with the size that the body is known to have, before it writes that much.
func (f *Fetcher) copy(ctx context.Context, address string, options Options, w io.Writer, room func(size int) error) (http.Header, error) {
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(options.Timeout, defaultTimeout))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch %.200q: it is not a URL", address)
	}
	response, err := f.send(request, options)
	if err == nil {
		defer response.Body.Close()
		err = copyBody(w, response, cmp.Or(options.MaxBytes, defaultMaxBytes), room)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot fetch %.200q: %w", request.URL.Redacted(), publicCause(err))
	}
	return response.Header, nil
}

func (f *Fetcher) send(request *http.Request, options Options) (*http.Response, error) {
	if err := checkURL(request.URL); err != nil {
		return nil, err
	}
	request.Header.Set("Accept", cmp.Or(options.Accept, "*/*"))
	request.Header.Set("User-Agent", "caddy-wpmcp")
	client := http.Client{Transport: f.transport, CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) > options.Redirects {
			return fmt.Errorf("it redirects, and at most %d redirects are followed; give the final URL", options.Redirects)
		}
		next.Header.Del("Referer") // The first URL may be a signed one.
		return checkURL(next.URL)
	}}
	return client.Do(request)
}

func checkURL(u *url.URL) error {
	if (u.Scheme != "http" && u.Scheme != "https") || u.Hostname() == "" {
		return errors.New("only http and https URLs with a host are fetched")
	}
	if u.User != nil {
		return errors.New("it holds a user name or password; leave those out")
	}
	return nil
}

func copyBody(w io.Writer, response *http.Response, limit int64, room func(size int) error) error {
	const step = 64 << 10
	if response.StatusCode != http.StatusOK {
		err := fmt.Errorf("its server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
		if response.StatusCode == http.StatusNotFound || response.StatusCode == http.StatusGone {
			err = fmt.Errorf("%w%.0w", err, ErrGone)
		}
		return err
	}
	buffer := make([]byte, step/2)
	for size := int64(0); max(size, response.ContentLength) <= limit; {
		if err := room(int(max(size+step, response.ContentLength))); err != nil {
			return err
		}
		n, err := io.CopyBuffer(struct{ io.Writer }{w}, io.LimitReader(response.Body, step), buffer)
		if size += n; errors.Is(err, io.ErrUnexpectedEOF) {
			return fmt.Errorf("its server broke off after %d bytes", size)
		} else if err != nil || n < step && size <= limit {
			return err
		}
	}
	return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
}

// publicCause drops the wrappers of net and net/http, whose text names resolved addresses, this
// host's own address and its name server.
func publicCause(err error) error {
	if errors.Is(err, ErrAddress) {
		return ErrAddress
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("its server was too slow: %w", context.DeadlineExceeded)
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return errors.New("its host name does not resolve")
	}
	if network, ok := errors.AsType[*net.OpError](err); ok {
		return network.Err
	}
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		return wrapper.Err
	}
	return err
}
