package fetch

import (
	"compress/gzip"
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

var loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}

func TestOnlyPublicAddressesAreReachable(t *testing.T) {
	for want, addresses := range map[bool]string{
		true: "1.1.1.1 100.63.255.255 172.32.0.1 223.255.255.255 2606:4700::1 ::ffff:1.1.1.1 64:ff9b::101:101",
		false: `0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.1 127.255.0.1 168.63.129.16 169.254.169.254 172.31.0.1
			192.0.0.192 192.168.1.1 198.19.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::127.0.0.1
			::ffff:127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::101:101 100::1 2001::1 2001:db8::1
			2001:db8::1%eth0 2002:7f00:1::1 3fff::1 5f00::1 fd00:ec2::254 fe80::1%eth0 fec0::1 ff02::1`,
	} {
		for address := range strings.FieldsSeq(addresses) {
			if got := reachable(netip.MustParseAddr(address), nil); got != want {
				t.Errorf("reachable(%s) = %v", address, got)
			}
		}
	}
	if !reachable(netip.MustParseAddr("::ffff:127.0.0.1"), loopback) || reachable(netip.MustParseAddr("127.0.0.2"), loopback) {
		t.Error("an opened range must open its own addresses, and no others")
	}
}

func TestAPrivateListenerIsNeverContacted(t *testing.T) {
	var hits atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { hits.Add(1) }))
	defer server.Close()
	for _, host := range []string{"127.0.0.1", "localhost", "[::ffff:127.0.0.1]"} {
		_, err := New(nil).Get(t.Context(), strings.Replace(server.URL, "127.0.0.1", host, 1), Options{})
		if !errors.Is(err, ErrAddress) {
			t.Errorf("%s: %v", host, err)
		}
	}
	if hits.Load() != 0 {
		t.Errorf("the listener got %d requests", hits.Load())
	}
}

func TestARedirectCannotLeaveTheOpenedRange(t *testing.T) {
	closed := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		t.Error("the closed listener was contacted")
	}))
	closed.Listener.Close()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.2:0")
	if err != nil {
		t.Fatal(err)
	}
	closed.Listener = listener
	closed.Start()
	defer closed.Close()
	open := httptest.NewServer(http.RedirectHandler(closed.URL, http.StatusFound))
	defer open.Close()
	if _, err := New(loopback).Get(t.Context(), open.URL, Options{Redirects: 3}); !errors.Is(err, ErrAddress) {
		t.Errorf("got %v", err)
	}
}

func TestLimits(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/file", func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write([]byte(r.Header.Get("Accept") + r.Referer()))
	})
	mux.Handle("/moved", http.RedirectHandler("/file", http.StatusFound))
	mux.Handle("/elsewhere", http.RedirectHandler("file:///notes.txt", http.StatusFound))
	mux.HandleFunc("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	mux.HandleFunc("/packed", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		_, _ = packer.Write(make([]byte, 100_000))
		_ = packer.Close()
	})
	server := httptest.NewServer(mux)
	defer server.Close()
	fetcher := New(loopback)

	got, err := fetcher.Get(t.Context(), server.URL+"/moved", Options{Redirects: 1, Accept: "image/png", MaxBytes: 9})
	if err != nil || string(got.Body) != "image/png" {
		t.Fatalf("got %+v, %v", got, err)
	}
	for _, c := range []struct {
		url     string
		options Options
		want    string
	}{
		{server.URL + "/file", Options{MaxBytes: 2}, "the limit is 2 bytes"},
		{server.URL + "/packed", Options{MaxBytes: 1000}, "the limit is 1000 bytes"},
		{server.URL + "/moved", Options{}, "at most 0 redirects"},
		{server.URL + "/elsewhere", Options{Redirects: 1}, "only http and https"},
		{server.URL + "/missing", Options{}, "404 Not Found"},
		{server.URL + "/slow", Options{Timeout: time.Millisecond}, context.DeadlineExceeded.Error()},
		{strings.Replace(server.URL, "//", "//ann:hunter2@", 1), Options{}, "user name or password"},
		{"photo.png", Options{}, "only http and https"},
		{"http://[", Options{}, "not a URL"},
	} {
		_, err := fetcher.Get(t.Context(), c.url, c.options)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", c.url, err, c.want)
		}
	}
}
