package store

import (
	"context"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func TestRedisOptionsAreChecked(t *testing.T) {
	t.Parallel()
	one := []string{"127.0.0.1:1"}
	for words, options := range map[string]RedisOptions{
		"URL is empty":       {},
		"must look like":     {URL: "localhost:6379"},
		"percent-encode":     {URL: "redis://:hunter2/x@localhost"},
		"brace":              {URL: "redis://localhost", Prefix: "{a}"},
		"keep one":           {Master: "m", Sentinels: one, Cluster: one},
		"master's name":      {Sentinels: one},
		"not host:port":      {Cluster: []string{"localhost"}},
		"only database 0":    {URL: "redis://localhost/2", Cluster: one},
		"start with rediss:": {URL: "redis://localhost", RootCAs: []byte("x")},
		"no PEM certificate": {URL: "rediss://localhost", RootCAs: []byte("x")},
		"rediss:// for TLS":  {URL: "redis://:hunter2%zz@localhost"},
		"URL must look":      {URL: "redis://:12/hunter2@localhost"},
	} {
		_, err := NewRedis(options)
		fails(t, err, nil, words)
		equal(t, strings.Contains(err.Error(), "hunter2"), false)
	}
}

func TestRedisSaysWhyItRefuses(t *testing.T) {
	t.Parallel()
	acl, secure, newer := redistest.StartACL(t), redistest.StartTLS(t), redistest.Start(t)
	newer.Do("set", "wpmcp:format", "2")
	for words, options := range map[string]RedisOptions{
		"WRONGPASS":    {URL: acl.URL, Password: "hunter2", Prefix: redistest.ACLPrefix},
		"NOPERM":       {URL: acl.URL, Prefix: "another:"},
		"certificate":  {URL: secure.URL},
		"has format 2": {URL: newer.URL},
	} {
		r := newRedis(t, options)
		_, err := r.Get(t.Context(), Key{})
		fails(t, err, ErrUnavailable, words)
		_, err = r.Sites(t.Context())
		fails(t, err, ErrUnavailable, words)
		fails(t, r.Put(t.Context(), Key{}, nil, 0), ErrUnavailable, words)
	}
	equal(t, newer.Do("dbsize"), "1")
}

func TestAllThatIsTemporaryExpires(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRedis(t, RedisOptions{URL: server.URL})
	ok(t, r.Put(t.Context(), Key{siteA, "code", "kept"}, nil, 0))
	ok(t, r.Put(t.Context(), Key{siteA, "code", "short"}, nil, 50*time.Millisecond))
	ok(t, r.Delete(t.Context(), Key{siteA, "code", "kept"}))
	eventually(t, "the keys to expire", func() bool { return server.Do("keys", "*") == "[wpmcp:format]" })
}

func TestFullRedisRefusesWholeWrites(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRedis(t, RedisOptions{URL: server.URL})
	ok(t, r.Put(t.Context(), Key{siteA, "token", "1"}, []byte("old"), 0))
	server.Do("config", "set", "maxmemory", "1")
	fails(t, r.Put(t.Context(), Key{siteA, "token", "1"}, []byte("new"), 0), ErrUnavailable, "OOM")
	equal(t, scan(t, r, siteA, "token"), []string{"1=old"})
	ok(t, r.Delete(t.Context(), Key{siteA, "token", "1"}))
}

func TestLockOutlastsItsLeaseButNotItsNode(t *testing.T) {
	t.Parallel()
	options, key := RedisOptions{URL: redistest.Start(t).URL}, Key{siteA, "post", "1"}
	holder, other := newRedis(t, options), newRedis(t, options)
	_, err := holder.Lock(t.Context(), key)
	ok(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), Lease+time.Second)
	defer cancel()
	_, err = other.Lock(ctx, key)
	fails(t, err, context.DeadlineExceeded)

	ok(t, holder.Close())
	ctx, cancel = context.WithTimeout(t.Context(), 5*Lease)
	defer cancel()
	_, err = other.Lock(ctx, key)
	ok(t, err)
}

// outage checks that all kinds of call fail at once and in time. The bound has room for a loaded
// machine, and is still below two timeouts in a row.
func outage(t *testing.T, r *Redis, key Key) {
	t.Helper()
	calls := []func() error{
		func() error { _, err := r.Get(t.Context(), key); return err },
		func() error { _, err := r.Swap(t.Context(), key, []byte("other"), nil, 0); return err },
		func() error { _, err := r.Lock(t.Context(), key); return err },
		func() error {
			return r.Scan(t.Context(), key.Site, key.Kind, func(string, []byte) error { return nil })
		},
		func() error { _, err := r.Sites(t.Context()); return err },
	}
	errs, start := make([]error, 20*len(calls)), time.Now()
	var all sync.WaitGroup
	for i := range errs {
		all.Go(func() { errs[i] = calls[i%len(calls)]() })
	}
	all.Wait()
	if took := time.Since(start); took >= 2*redisTimeout {
		t.Errorf("the calls took %v to fail", took)
	}
	for _, err := range errs {
		fails(t, err, ErrUnavailable)
	}
}

func resumes(t *testing.T, r *Redis, key Key) {
	t.Helper()
	eventually(t, "the store to resume", func() bool {
		held, err := r.Get(t.Context(), key)
		if err != nil {
			fails(t, err, ErrUnavailable)
			return false
		}
		equal(t, string(held), "kept")
		sites, _ := r.Sites(t.Context())
		return r.Put(t.Context(), key, held, 0) == nil && len(sites) == 1
	})
}

func TestRedisFailsQuicklyAndResumes(t *testing.T) {
	t.Parallel()
	key := Key{siteA, "token", "1"}
	type group struct {
		options         RedisOptions
		master, replica *redistest.Server
	}
	for setup, start := range map[string]func(*testing.T) group{
		"standalone": func(t *testing.T) group {
			server := redistest.Start(t)
			return group{RedisOptions{URL: server.URL}, server, nil}
		},
		"sentinel": func(t *testing.T) group {
			s := redistest.StartSentinel(t)
			return group{RedisOptions{Master: redistest.MasterName, Sentinels: s.Addrs()}, s.Master, s.Replica}
		},
		"cluster": func(t *testing.T) group {
			c := redistest.StartCluster(t)
			return group{RedisOptions{Cluster: c.Addrs()}, c.MasterOf(siteA), c.AddReplica(c.MasterOf(siteA))}
		},
	} {
		for fault, cause := range map[string]func(*redistest.Server){"killed": (*redistest.Server).Kill, "frozen": (*redistest.Server).Freeze} {
			t.Run(setup+" "+fault, func(t *testing.T) {
				t.Parallel()
				g := start(t)
				r := newRedis(t, g.options)
				ok(t, r.Put(t.Context(), key, []byte("kept"), 0))
				if g.replica != nil {
					g.master.Replicated(g.replica)
				}
				cause(g.master)
				outage(t, r, key)
				switch {
				case g.replica != nil:
				case fault == "frozen":
					outage(t, newRedis(t, g.options), key)
					g.master.Thaw()
				default:
					g.master.Restart()
				}
				resumes(t, r, key)
			})
		}
	}
}

// A sentinel often shares a machine with the master, and so hangs with it.
func TestFrozenSentinelIsLeftForAnother(t *testing.T) {
	t.Parallel()
	group, key := redistest.StartSentinel(t), Key{siteA, "token", "1"}
	group.AddWatchers()
	r := newRedis(t, RedisOptions{Master: redistest.MasterName, Sentinels: group.Addrs()})
	ok(t, r.Put(t.Context(), key, []byte("kept"), 0))
	group.Master.Replicated(group.Replica)
	group.Watcher.Freeze()
	group.Master.Freeze()
	outage(t, r, key)
	resumes(t, r, key)
}

func TestSentinelAndClusterTakeTLSAndACLUsers(t *testing.T) {
	t.Parallel()
	sentinel, cluster, key := redistest.StartSecureSentinel(t), redistest.StartSecureCluster(t), Key{siteA, "token", "1"}
	for _, options := range []RedisOptions{
		{Master: redistest.MasterName, Sentinels: []string{sentinel.Addr}, SentinelUsername: redistest.SentinelUser, SentinelPassword: redistest.SentinelPassword},
		{Cluster: []string{cluster.Addr}},
	} {
		options.URL, options.RootCAs = "rediss://", cluster.CA
		options.CertFile, options.KeyFile = cluster.CertFile, cluster.KeyFile
		options.Username, options.Password, options.Prefix = redistest.ACLUser, redistest.ACLPassword, redistest.ACLPrefix
		r := newRedis(t, options)
		ok(t, r.Put(t.Context(), key, []byte("kept"), 0))
		resumes(t, r, key)
		risks, err := r.Risks(t.Context())
		ok(t, err)
		equal(t, risks, []string{"appendonly no"})
	}
}

func TestFrozenMasterHoldsUpOnlyItsOwnSites(t *testing.T) {
	t.Parallel()
	c := redistest.StartCluster(t)
	r, frozen, healthy := newRedis(t, RedisOptions{Cluster: c.Addrs()}), Key{Site: siteA}, Key{Site: siteB}
	for i := 0; c.MasterOf(healthy.Site) == c.MasterOf(siteA); i++ {
		healthy.Site = fmt.Sprint(siteB, i)
	}
	ok(t, r.Put(t.Context(), healthy, []byte("x"), 0))
	c.MasterOf(siteA).Freeze()
	results := r.GetMany(t.Context(), []Key{frozen, healthy})
	fails(t, results[0].Err, ErrUnavailable)
	equal(t, results[1], Result{Value: []byte("x")})
	equal(t, value(t, r, healthy), "x")
}

// lossyProxy hangs up in place of passing on the next reply, once lose is set.
func lossyProxy(t *testing.T, lose *atomic.Bool, upstream string) *net.TCPAddr {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	t.Cleanup(func() { listener.Close() })
	relay := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", upstream)
		if err != nil {
			return
		}
		go func() { _, _ = io.Copy(server, client); server.Close() }()
		for reply := make([]byte, 1<<16); ; {
			n, err := server.Read(reply)
			if err != nil || string(reply[:n]) == ":1\r\n" && lose.CompareAndSwap(true, false) {
				return
			}
			_, _ = client.Write(reply[:n])
		}
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go relay(client)
		}
	}()
	return listener.Addr().(*net.TCPAddr)
}

func TestLostReplyIsNotSentAgain(t *testing.T) {
	t.Parallel()
	count := NewScript(`redis.call('INCR', KEYS[1]) return 1`)
	for _, cluster := range []bool{false, true} {
		var lose atomic.Bool
		var server *redistest.Server
		if cluster {
			server = redistest.StartCluster(t).MasterOf(siteA)
		} else {
			server = redistest.Start(t)
		}
		proxy := lossyProxy(t, &lose, server.Addr)
		options := RedisOptions{URL: "redis://" + proxy.String()}
		if cluster {
			server.Do("config", "set", "cluster-announce-port", proxy.Port)
			options = RedisOptions{Cluster: []string{proxy.String()}}
		}
		r := newRedis(t, options)
		keys := []string{r.SiteKey(siteA, "count", "")}
		_, err := r.Run(t.Context(), count, keys)
		ok(t, err)
		lose.Store(true)
		_, err = r.Run(t.Context(), count, keys)
		fails(t, err, ErrUnavailable)
		equal(t, server.Do("get", keys[0]), "2")
	}
}

func TestConcurrentCallsShareRoundTrips(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRedis(t, RedisOptions{URL: server.URL})
	var all sync.WaitGroup
	for i := range 200 {
		all.Go(func() {
			key := Key{siteA, "token", fmt.Sprint(i)}
			err := r.Put(t.Context(), key, []byte(key.ID), 0)
			if held, _ := r.Get(t.Context(), key); string(held) != key.ID {
				t.Errorf("%s holds %q (%v)", key.ID, held, err)
			}
		})
	}
	all.Wait()
	if clients := strings.Count(server.Do("client", "list"), "\n"); clients > pipeWorkers+1 {
		t.Errorf("Redis has %d clients", clients)
	}
}
