package caddymcp

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// Redis says how to reach a Redis server, a Sentinel group or a Cluster. Every text takes {env.*} and {file.*}.
type Redis struct {
	// URL is redis:// or rediss://, with any user, password and database. Default: none, with Sentinels or Cluster.
	URL string `json:"url,omitempty"`
	// Username and Password override those in the URL.
	Username string `json:"username,omitempty"`
	Password string `json:"password,omitempty"`
	// Prefix starts every key.
	Prefix string `json:"prefix,omitempty"`
	// Master is the name under which the Sentinels, each host:port, know the primary.
	Master    string   `json:"master,omitempty"`
	Sentinels []string `json:"sentinels,omitempty"`
	// SentinelUsername and SentinelPassword are for the sentinels themselves.
	SentinelUsername string `json:"sentinel_username,omitempty"`
	SentinelPassword string `json:"sentinel_password,omitempty"`
	// Cluster lists some of a Cluster's nodes, each host:port.
	Cluster []string `json:"cluster,omitempty"`
	// CAFile holds the PEM certificates that sign the servers'. Default: the system's.
	CAFile string `json:"ca_file,omitempty"`
	// CertFile and KeyFile hold a client certificate and its key, in PEM. Default: none, and for KeyFile, CertFile.
	CertFile string `json:"cert_file,omitempty"`
	KeyFile  string `json:"key_file,omitempty"`
}

func (r *Redis) options() (options store.RedisOptions, err error) {
	v := &values{expand: expandSecret}
	expand := func(name, text string) string { return v.text("store redis: "+name, text) }
	options = store.RedisOptions{
		URL: expand("the URL", r.URL), Username: expand("username", r.Username), Password: expand("password", r.Password),
		Prefix: expand("prefix", r.Prefix), Master: expand("sentinel", r.Master),
		SentinelUsername: expand("sentinel_username", r.SentinelUsername), SentinelPassword: expand("sentinel_password", r.SentinelPassword),
		CertFile: expand("cert_file", r.CertFile), KeyFile: expand("key_file", r.KeyFile),
	}
	if options.CertFile+options.KeyFile != "" {
		_, err := options.ClientCertificate()
		v.check("store redis", err)
	}
	for _, address := range r.Sentinels {
		options.Sentinels = append(options.Sentinels, expand("sentinel", address))
	}
	for _, address := range r.Cluster {
		options.Cluster = append(options.Cluster, expand("cluster", address))
	}
	if path := expand("ca_file", r.CAFile); path != "" {
		options.RootCAs, err = os.ReadFile(filepath.Clean(path))
	}
	return options, cmp.Or(v.err, err)
}

// sharedNode is a node as successive configurations share it, so that a reload drops no counter and opens no file twice.
type sharedNode struct {
	node *site.Node
	path string // of the embedded store

	openLocal func()

	mu   sync.Mutex
	apps []*App // that are running, oldest first

	cleanup sync.Mutex
	swept   time.Time

	// policyTurn is held by the configuration that notes sites' policies. served is what the last one found.
	policyTurn sync.Mutex
	served     map[string]bool
}

// nodes are the open ones, by store. A caddy.UsagePool will not do, because requests and jobs hold a node too.
var nodes = struct {
	sync.Mutex
	byStore map[string]*sharedNode
}{byStore: map[string]*sharedNode{}}

func (a *App) shareNode() (*sharedNode, error) {
	var options store.RedisOptions
	var path string
	var err error
	if a.Redis != nil {
		options, err = a.Redis.options()
	} else if path, err = expandSecret("store file", cmp.Or(a.File, filepath.Join(caddy.AppDataDir(), moduleName, "store.db"))); err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return nil, err
	}
	key := fmt.Sprintf("%s %x", path, sha256.Sum256(fmt.Appendf(nil, "%#v", options)))
	nodes.Lock()
	defer nodes.Unlock()
	if shared := nodes.byStore[key]; shared != nil && shared.node.Retain() {
		return shared, nil
	}
	shared := &sharedNode{path: path}
	if a.Redis == nil {
		shared.node = site.NewNode(store.NewFile(path), ratelimit.NewMemory())
	} else {
		redis, err := store.NewRedis(options)
		if err != nil {
			return nil, fmt.Errorf("store redis: %w", err)
		}
		shared.node = site.NewNode(redis, ratelimit.NewRedis(redis))
	}
	local := path + ".node"
	if a.Redis != nil {
		local = filepath.Join(caddy.AppDataDir(), moduleName, fmt.Sprintf("redis-%.8x.node", sha256.Sum256([]byte(options.Location()))))
	}
	shared.openLocal = sync.OnceFunc(func() { shared.node.OpenLocal(local, shared.fileIsGone) })
	nodes.byStore[key] = shared
	return shared, nil
}

// fileIsGone looks for signs of an embedded store that is lost, for a node that knows of none. The node's own file
// is made before the secret, so a secret that is there first comes from an earlier store.
func (s *sharedNode) fileIsGone(first bool) bool {
	if s.path == "" {
		return false
	}
	if info, err := os.Stat(s.path); err == nil {
		return info.Size() == 0
	}
	_, err := os.Stat(s.path + ".secret")
	return first && err == nil
}

func (s *sharedNode) join(app *App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.openLocal()
	s.apps = append(s.apps, app)
	app.configure()
}

// leave hands the node back to the older configuration when a newer one failed to start.
func (s *sharedNode) leave(app *App) {
	if caddy.Exiting() {
		s.policyTurn.Lock() // The store is about to close, and the last look at new sites needs it.
		defer s.policyTurn.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	at := slices.Index(s.apps, app)
	if at < 0 {
		return
	}
	s.apps = slices.Delete(s.apps, at, at+1)
	if at > 0 && at == len(s.apps) {
		s.apps[at-1].configure()
	}
}

// running is the newest configuration that uses the node, or nil.
func (s *sharedNode) running() *App {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.apps) == 0 {
		return nil
	}
	return s.apps[len(s.apps)-1]
}
