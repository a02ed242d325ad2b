package rig

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

// Node is the built binary, with an admin endpoint and a data folder of its own.
type Node struct {
	Site *Site
	// IP is the loopback address that the node listens on, and Admin its admin endpoint.
	IP, Admin string
	// Dir holds the Caddyfile, the log, and Caddy's data/ and config/ folders.
	Dir string

	t         T
	config    Config
	authority authority
	process   *process

	mu         sync.Mutex
	transports map[string]*http.Transport
}

// Gateway serves the site with these lines in the wordpress_mcp directive.
func (s *Site) Gateway(options ...string) *Node {
	s.t.Helper()
	return s.Serve(Config{Options: strings.Join(options, "\n")})
}

// Serve starts a node for the site. The first listens on 127.0.0.1, where browsers and other
// programs find it. Further ones take the same port on 127.0.1.2, 127.0.1.3 and so on.
func (s *Site) Serve(config Config) *Node {
	s.t.Helper()
	ip := loopback
	if number := s.nodes.Add(1); number > 1 {
		ip = fmt.Sprintf("127.0.1.%d", number)
	}
	n := newNode(s.t, s, ip, config)
	n.Start()
	return n
}

// Validate runs `caddy validate` on config.File, exactly as it is written.
func Validate(t T, config Config) Output {
	t.Helper()
	n := newNode(t, nil, loopback, config)
	writeFile(t, n.Caddyfile(), config.File)
	return n.Caddy("validate", "--config", n.Caddyfile())
}

func newNode(t T, site *Site, ip string, config Config) *Node {
	t.Helper()
	root, err := sharedAuthority()
	check(t, err)
	n := &Node{Site: site, IP: ip, Dir: TempDir(t, "node"), t: t, authority: root, transports: map[string]*http.Transport{}}
	n.Configure(config)
	t.Cleanup(func() {
		n.Kill()
		if log := n.Log(); strings.Contains(log, "panic") || strings.Contains(log, "DATA RACE") {
			t.Errorf("the node on %s crashed:\n%s", n.IP, log)
		} else if t.Failed() && log != "" {
			t.Logf("the log of the node on %s ends:\n%s", n.IP, tail(log))
		}
	})
	return n
}

// Address is where the node serves its site.
func (n *Node) Address() string { return net.JoinHostPort(n.IP, strconv.Itoa(n.Site.Port)) }

// Caddyfile is the path of the node's configuration.
func (n *Node) Caddyfile() string { return filepath.Join(n.Dir, "Caddyfile") }

// Configure rewrites the Caddyfile, for the next start or reload.
func (n *Node) Configure(config Config) {
	n.t.Helper()
	n.config = config
	writeFile(n.t, n.Caddyfile(), n.caddyfile(config))
}

// Start runs a node that is not running, and waits until it serves.
func (n *Node) Start() {
	n.t.Helper()
	const started = "serving initial configuration"
	before := strings.Count(n.Log(), started)
	var err error
	n.process, err = startProcess(n.Command("run", "--config", n.Caddyfile()), filepath.Join(n.Dir, "log"))
	check(n.t, err)
	check(n.t, n.process.await(func() bool { return strings.Count(n.Log(), started) > before && n.hasCertificates() }))
}

// hasCertificates reports whether Caddy has issued the site's, which it does in the background.
func (n *Node) hasCertificates() bool {
	if !n.Site.https {
		return true
	}
	names := []string{n.Site.Host}
	if n.Site.subdomains && n.config.File == "" {
		names = append(names, "any."+n.Site.Host)
	}
	for _, name := range names {
		conn, err := tls.Dial("tcp", n.Address(), &tls.Config{ServerName: name, RootCAs: n.authority.pool, MinVersion: tls.VersionTLS12})
		if err != nil {
			// A node behind a proxy that ends TLS speaks plain HTTP.
			_, plain := err.(tls.RecordHeaderError) //nolint:errorlint // tls.Dial does not wrap it.
			return plain
		}
		_ = conn.Close()
	}
	return true
}

// Stop ends the node as a service manager would.
func (n *Node) Stop() {
	n.t.Helper()
	n.closeConnections()
	if !n.process.stop(syscall.SIGTERM) {
		n.t.Fatalf("the node on %s did not stop within %s of SIGTERM", n.IP, patience)
	}
}

// Kill ends the node as kill -9 does.
func (n *Node) Kill() {
	if n.process != nil {
		n.process.stop(syscall.SIGKILL)
	}
	n.closeConnections()
}

// Restart stops the node if it is running, and starts it on the same data.
func (n *Node) Restart() {
	n.t.Helper()
	n.Stop()
	n.Start()
}

// Reload loads a configuration into the running node, even one that has not changed.
func (n *Node) Reload(config Config) {
	n.t.Helper()
	n.TryReload(config).OK()
	// The old server stops in the background, and drops a connection that it takes meanwhile.
	Eventually(n.t, "the old server to stop listening", func() bool { return n.listeners() <= 1 })
	n.closeConnections()
}

// listeners counts the sockets that listen at the node's address.
func (n *Node) listeners() int {
	ip := netip.MustParseAddr(n.IP).AsSlice()
	return strings.Count(readFile("/proc/net/tcp"), fmt.Sprintf(" %08X:%04X 00000000:0000 0A ", binary.NativeEndian.Uint32(ip), n.Site.Port))
}

// TryReload runs `caddy reload`, and leaves a failure to the caller.
func (n *Node) TryReload(config Config) Output {
	n.t.Helper()
	admin := n.Admin
	n.Configure(config)
	return n.Caddy("reload", "--force", "--config", n.Caddyfile(), "--address", admin)
}

// closeConnections drops idle ones, on which a POST could cross the old server's goodbye.
func (n *Node) closeConnections() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, transport := range n.transports {
		transport.CloseIdleConnections()
	}
}

// PID is the running node's process id.
func (n *Node) PID() int { return n.process.cmd.Process.Pid }

// Log is all that the node has logged, across restarts, as lines of JSON.
func (n *Node) Log() string { return readFile(filepath.Join(n.Dir, "log")) }

// Logged waits until the log holds each of the words. The gateway writes its lines in the background.
func (n *Node) Logged(words ...string) {
	n.t.Helper()
	for _, word := range words {
		Eventually(n.t, "the log to say "+word, func() bool { return strings.Contains(n.Log(), word) })
	}
}

// Audit lists the lines of the audit logger in which each path holds its value. Nil matches all.
func (n *Node) Audit(match Args) []JSON {
	n.t.Helper()
	var records []JSON
	for _, line := range wholeLines(n.Log()) {
		if strings.Contains(line, `"logger":"wordpress_mcp.audit"`) {
			if record := ParseJSON(n.t, line); record.Matches(match) {
				records = append(records, record)
			}
		}
	}
	return records
}

// Record waits for a matching line of the audit logger, and returns the latest.
func (n *Node) Record(match Args) JSON {
	n.t.Helper()
	var records []JSON
	Eventually(n.t, "an audit record with "+Encode(n.t, match), func() bool {
		records = n.Audit(match)
		return len(records) > 0
	})
	return records[len(records)-1]
}

// AdminAPI sends a request to the node's admin endpoint. The body is as for [NewRequest].
func (n *Node) AdminAPI(method, path string, body any) Response {
	n.t.Helper()
	network, address, host := "tcp", n.Admin, n.Admin
	if socket, ok := strings.CutPrefix(n.Admin, "unix/"); ok {
		network, address, host = "unix", socket, loopback
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, address)
	}}
	response, err := exchange(n.t, transport.RoundTrip, NewRequest(n.t, method, "http://"+host+path, body))
	check(n.t, err)
	return response
}

// Command prepares `caddy args…` in the node's environment.
func (n *Node) Command(args ...string) *exec.Cmd {
	n.t.Helper()
	cmd := exec.Command(Binary(n.t), args...)
	cmd.Dir = n.Dir
	cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+filepath.Join(n.Dir, "data"), "XDG_CONFIG_HOME="+filepath.Join(n.Dir, "config"),
		"SSL_CERT_FILE="+n.authority.certFile)
	cmd.Env = append(cmd.Env, n.config.Env...)
	return cmd
}

// Caddy runs `caddy args…` in the node's environment.
func (n *Node) Caddy(args ...string) Output {
	n.t.Helper()
	return Run(n.t, n.Command(args...))
}

// Wpmcp runs `caddy wpmcp args…` against the node.
func (n *Node) Wpmcp(args ...string) Output {
	n.t.Helper()
	return n.WpmcpInput("", args...)
}

// WpmcpInput is [Node.Wpmcp] with text on standard input.
func (n *Node) WpmcpInput(input string, args ...string) Output {
	n.t.Helper()
	cmd := n.Command("wpmcp")
	cmd.Args = append(append(cmd.Args, args...), "--address", n.Admin)
	cmd.Stdin = strings.NewReader(input)
	return Run(n.t, cmd)
}

// Token is a connection through the token door.
type Token struct{ ID, Token string }

// Token runs `token create` for the user on the node's site. Further flags, such as "--tiers",
// "read,write", come last, so they may also name another --site or --name.
func (n *Node) Token(user User, flags ...string) Token {
	n.t.Helper()
	args := []string{"token", "create", "--json", "--user", user.Login, "--name", "test", "--site", n.Site.URL}
	made := n.WpmcpInput(user.AppPassword+"\n", append(args, flags...)...).JSON()
	return Token{ID: made.Str("id"), Token: made.Str("token")}
}

// As returns a client with a new token for the user, with the tiers given or else the default.
func (n *Node) As(user User, tiers ...string) Client {
	n.t.Helper()
	var flags []string
	if len(tiers) > 0 {
		flags = []string{"--tiers", strings.Join(tiers, ",")}
	}
	return n.Client().Bearer(n.Token(user, flags...).Token)
}

// Basic returns a client that signs in with the user's application password, and so holds all that the site allows.
func (n *Node) Basic(user User) Client { return n.Client().Basic(user.Login, user.AppPassword) }
