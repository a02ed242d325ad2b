package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The formats.
const (
	JSON  = "json"
	Slack = "slack"
)

const (
	// postTimeout is how long a collector has to answer.
	postTimeout = 15 * time.Second
	// The wait after a failure doubles from firstWait to longestWait. A collector may ask for up to longestPause.
	firstWait    = time.Second
	longestWait  = time.Minute
	longestPause = time.Hour
	// shortestSecret is in characters.
	shortestSecret = 16
)

// Hook is where events are posted. Its URL is a secret, as Slack's are, so no error and no log line holds more than the host.
type Hook struct {
	// ID names the hook's queue and saved positions, alike on every node and across reloads.
	ID string

	url    *url.URL
	keys   [][]byte
	events []string
	format string
}

// NewHook checks a hook's settings. written is its URL as the configuration has it, and address the same with
// placeholders filled in.
func NewHook(written, address, format string, events, secrets []string) (*Hook, error) {
	h := &Hook{format: cmp.Or(strings.ToLower(format), JSON), events: Alerts()}
	if h.format != JSON && h.format != Slack {
		return nil, fmt.Errorf("there is no format %q: write json or slack", format)
	}
	digest := sha256.Sum256([]byte(h.format + " " + written))
	h.ID = hex.EncodeToString(digest[:8])
	var err error
	if h.url, err = url.Parse(address); err != nil || h.url.Scheme != "https" && h.url.Scheme != "http" || h.url.Hostname() == "" {
		return nil, errors.New("the URL cannot be used: write it like https://hooks.example.com/path, or as {env.NAME}")
	}
	if len(events) > 0 {
		h.events = nil
	}
	for _, word := range events {
		event := strings.TrimPrefix(strings.ReplaceAll(strings.ToLower(word), "-", "_"), "wpmcp_")
		if event != Record && alertIndex(event) < 0 {
			return nil, fmt.Errorf("there is no event %q; the events are %s and %s", word, strings.Join(Alerts(), ", "), Record)
		}
		h.events = append(h.events, event)
	}
	if h.format == Slack && h.wants(Record) {
		return nil, errors.New("`events record` needs `format json`, since Slack takes about one message a second; give the trail a `notify` of its own")
	}
	for _, secret := range secrets {
		key, err := signingKey(secret)
		if err != nil {
			return nil, err
		}
		h.keys = append(h.keys, key)
	}
	return h, nil
}

// signingKey reads a secret as the libraries of Standard Webhooks do: base64, with or without the prefix. They take
// any other text as a raw key.
func signingKey(secret string) ([]byte, error) {
	text, prefixed := strings.CutPrefix(secret, "whsec_")
	key, err := base64.StdEncoding.DecodeString(text)
	if len(text) < shortestSecret || prefixed && err != nil {
		return nil, fmt.Errorf("a secret is whsec_ and then at least %d characters of base64: make one with `echo whsec_$(openssl rand -base64 32)`", shortestSecret)
	}
	if err != nil {
		return []byte(secret), nil //nolint:nilerr // It is a raw key.
	}
	return key, nil
}

func (h *Hook) wants(event string) bool { return slices.Contains(h.events, event) }

// sign follows https://github.com/standard-webhooks/standard-webhooks/blob/main/spec/standard-webhooks.md.
// There is a signature for each secret, so that the collector can change to a new one at its own time.
func (h *Hook) sign(header http.Header, id string, body []byte) {
	timestamp := strconv.FormatInt(time.Now().Unix(), 10)
	header.Set("Webhook-Id", id)
	header.Set("Webhook-Timestamp", timestamp)
	var signatures []string
	for _, key := range h.keys {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(id + "." + timestamp + "."))
		mac.Write(body)
		signatures = append(signatures, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	}
	if signatures != nil {
		header.Set("Webhook-Signature", strings.Join(signatures, " "))
	}
}

// statusError is a collector's answer other than 2xx. Its body is left out, as it may repeat the URL.
type statusError struct {
	status     int
	retryAfter time.Duration
}

func (e *statusError) Error() string { return fmt.Sprintf("it answered with HTTP %d", e.status) }

func statusOf(err error) int {
	if answer, ok := errors.AsType[*statusError](err); ok {
		return answer.status
	}
	return 0
}

// post makes one attempt. It follows no redirect.
func (h *Hook) post(ctx context.Context, transport http.RoundTripper, id string, body []byte) error {
	const mostRead = 64 << 10
	ctx, cancel := context.WithTimeout(ctx, postTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, h.url.String(), bytes.NewReader(body))
	if err != nil {
		return errors.New("the URL cannot be used")
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "caddy-wpmcp")
	if password, _ := h.url.User.Password(); h.url.User != nil {
		request.SetBasicAuth(h.url.User.Username(), password)
	}
	h.sign(request.Header, id, body)
	// A transport's errors, unlike those of an http.Client, do not quote the URL.
	response, err := transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, mostRead) // This lets the connection be used again.
	if response.StatusCode/100 == 2 {
		return nil
	}
	answer, after := &statusError{status: response.StatusCode}, response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		answer.retryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(after); err == nil {
		answer.retryAfter = time.Until(date)
	} else if answer.status == http.StatusGone {
		answer.retryAfter = longestPause
	}
	return answer
}

// waitAfter is how long to wait after so many failures in a row, of which err is the last.
func waitAfter(failures int, err error) time.Duration {
	wait := min(firstWait<<min(failures-1, 10), longestWait)
	wait -= rand.N(wait / 4) //nolint:gosec // Jitter is no secret.
	if answer, ok := errors.AsType[*statusError](err); ok {
		return max(wait, min(answer.retryAfter, longestPause))
	}
	return wait
}
