package integration

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// The default passes every bound that the gateway has on addresses. A million takes minutes.
var floodSize = flag.Int("flood", 50_000, "how many addresses the flood comes from")

// floodAddress is in 10.0.0.0/8 or, for every other one, a /64 of its own in 2001:db8::/32.
func floodAddress(i int) netip.Addr {
	if i%2 == 0 {
		return netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)})
	}
	return netip.AddrFrom16([16]byte{0x20, 0x01, 0x0d, 0xb8, 0, byte(i >> 16), byte(i >> 8), byte(i), 15: 1})
}

// flood sends a wrong token from each of the addresses, as a trusted proxy would, and counts the answers by status.
// Its requests are pipelined, so that the work is the node's.
func flood(t *testing.T, node *rig.Node, from, to, step int) map[int]int {
	t.Helper()
	conn, err := net.Dial("tcp", node.Address())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	go func() {
		out := bufio.NewWriter(conn)
		for i := from; i < to; i += step {
			fmt.Fprintf(out, "POST /mcp HTTP/1.1\r\nHost: %s\r\nX-Forwarded-For: %s\r\nAuthorization: Bearer wpmcp_%064x\r\nContent-Length: 0\r\n\r\n",
				strings.TrimPrefix(node.Site.Origin, "http://"), floodAddress(i), uint64(i)*0x9e3779b97f4a7c15)
		}
		_ = out.Flush() // A failure shows as missing answers.
	}()
	statuses, in := map[int]int{}, bufio.NewReader(conn)
	for i := from; i < to; i += step {
		response, err := http.ReadResponse(in, nil)
		if err != nil {
			t.Fatalf("the answer to address %d: %v", i, err)
		}
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		statuses[response.StatusCode]++
	}
	return statuses
}

func TestFloodFromManyAddresses(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Serve(rig.Config{Global: "servers {\ntrusted_proxies static 127.0.0.1\ntrusted_proxies_strict\n}", Options: "lockout ip 1 1h"})
	// The valid caller shares the first address that is locked out.
	agent := node.As(site.Editor).Header("X-Forwarded-For", floodAddress(0).String())
	agent.Call("list_posts", nil)
	before, php := node.LiveBytes(), len(site.Requests())

	const waves = 10
	size := *floodSize / waves
	for wave := range waves {
		rig.Equal(t, "answers", flood(t, node, wave*size, (wave+1)*size, 1), map[int]int{http.StatusUnauthorized: size})
		agent.Call("list_posts", nil)
	}
	// The collector lets a process grow to twice its live heap.
	grown := node.LiveBytes() - before
	if t.Logf("the live heap grew by %d MB", grown>>20); grown > 32<<20 {
		t.Fail()
	}
	const every = 7
	rig.Equal(t, "answers the second time", flood(t, node, 0, waves*size, every), map[int]int{http.StatusTooManyRequests: (waves*size + every - 1) / every})
	for _, request := range site.Requests()[php:] {
		rig.Equal(t, "whose request reached PHP", request.User, site.Editor.Login)
	}
}
