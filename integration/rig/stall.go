package rig

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"
)

// Stalled is a request whose body has not all been sent.
type Stalled struct {
	net.Conn
	t T
}

// Stall announces a body of the length to the endpoint, over plain HTTP, and sends only its start. Write sends more.
func (c Client) Stall(start string, length int) Stalled {
	c.t.Helper()
	endpoint, err := url.Parse(c.URL)
	check(c.t, err)
	conn, err := net.Dial("tcp", c.node.Address())
	check(c.t, err)
	c.t.Cleanup(func() { _ = conn.Close() })
	check(c.t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n",
		endpoint.Path, endpoint.Host, c.Authorization(), length)
	check(c.t, err)
	_, _ = io.WriteString(conn, start) // If the node has hung up, Response tells why.
	return Stalled{conn, c.t}
}

// Response waits for the answer, and hangs up.
func (s Stalled) Response() Response {
	s.t.Helper()
	defer s.Close()
	response, err := exchange(s.t, func(*http.Request) (*http.Response, error) { return http.ReadResponse(bufio.NewReader(s), nil) }, nil)
	check(s.t, err)
	return response
}
