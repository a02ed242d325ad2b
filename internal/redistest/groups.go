package redistest

import (
	"context"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"
)

// MasterName is the name under which a Sentinel knows its master.
const MasterName = "gateway"

// Sentinel is a master, its replica, and a sentinel that promotes the replica when the master has
// been silent for two seconds.
type Sentinel struct{ Master, Replica, Watcher *Server }

// StartSentinel returns once a failover is possible.
func StartSentinel(t T) *Sentinel {
	t.Helper()
	master := Start(t)
	replica := Start(t, "replicaof 127.0.0.1 "+master.port())
	replica.await("its master", func() bool { return replica.says("master_link_status:up", "info", "replication") })
	return &Sentinel{master, replica, master.watchWithReplica()}
}

// watch starts a sentinel for s. how's config follows the lines that name the master.
func (s *Server) watch(how setup) *Server {
	s.t.Helper()
	how.args, how.config = []string{"--sentinel"}, append([]string{
		"sentinel monitor " + MasterName + " 127.0.0.1 " + s.port() + " 1",
		"sentinel down-after-milliseconds " + MasterName + " 2000",
		"sentinel failover-timeout " + MasterName + " 5000",
	}, how.config...)
	return start(s.t, how)
}

func (s *Server) watchWithReplica() *Server {
	s.t.Helper()
	watcher := s.watch(setup{})
	watcher.await("the replica", func() bool { return watcher.says("master-link-status ok", "sentinel", "replicas", MasterName) })
	return watcher
}

// AddWatchers starts two more sentinels, which can then promote the replica without the first.
func (s *Sentinel) AddWatchers() {
	s.Master.t.Helper()
	for _, watcher := range []*Server{s.Watcher, s.Master.watchWithReplica(), s.Master.watchWithReplica()} {
		watcher.await("the other sentinels", func() bool { return watcher.says("num-other-sentinels 2", "sentinel", "master", MasterName) })
	}
}

// Addrs lists the sentinels.
func (s *Sentinel) Addrs() []string { return []string{s.Watcher.Addr} }

// Replicated waits until replica has all that s has acknowledged, so that a failover loses none of it.
func (s *Server) Replicated(replica *Server) {
	s.t.Helper()
	offset := func(server *Server) int {
		info, _ := server.Client.InfoMap(context.Background(), "replication").Result()
		n, _ := strconv.Atoi(info["Replication"]["master_repl_offset"])
		return n
	}
	target := offset(s)
	replica.await("its master's writes", func() bool {
		return replica.says("master_link_status:up", "info", "replication") && offset(replica) >= target
	})
}

// Cluster is three masters. Slots that still have a master stay in service when another is lost.
type Cluster struct {
	Masters []*Server
	t       T
	members []*Server
}

const slots = 16384

// StartCluster returns once every slot is served.
func StartCluster(t T) *Cluster {
	t.Helper()
	const masters = 3
	c := &Cluster{t: t}
	for i := range masters {
		master := c.join(func(s *Server) {
			s.Do("cluster", "set-config-epoch", i+1)
			s.Do("cluster", "addslotsrange", i*slots/masters, (i+1)*slots/masters-1)
		})
		c.Masters = append(c.Masters, master)
	}
	for _, master := range c.Masters {
		master.await("the cluster", func() bool {
			return master.says("cluster_state:ok", "cluster", "info") && master.says("cluster_slots_ok:16384", "cluster", "info")
		})
	}
	return c
}

func (c *Cluster) join(prepare func(*Server)) *Server {
	c.t.Helper()
	bus := freePort(c.t)
	s := Start(c.t, "cluster-enabled yes", "cluster-port "+bus, "cluster-node-timeout 2000",
		"cluster-require-full-coverage no", "cluster-replica-validity-factor 0", aclRule)
	prepare(s)
	for _, member := range c.members {
		member.Do("cluster", "meet", "127.0.0.1", s.port(), bus)
	}
	c.members = append(c.members, s)
	return s
}

// AddReplica gives master a replica, which takes over when master has been silent for two seconds.
func (c *Cluster) AddReplica(master *Server) *Server {
	c.t.Helper()
	replica, id := c.join(func(*Server) {}), master.Do("cluster", "myid")
	replica.await("the other members", func() bool { return replica.says("cluster_slots_ok:16384", "cluster", "info") })
	replica.await("its master", func() bool { return replica.says("OK", "cluster", "replicate", id) })
	master.Replicated(replica)
	for _, voter := range c.Masters {
		voter.await("the replica", func() bool { return voter.says(replica.Addr, "cluster", "replicas", id) })
	}
	return replica
}

// Addrs lists the masters.
func (c *Cluster) Addrs() (addrs []string) {
	for _, master := range c.Masters {
		addrs = append(addrs, master.Addr)
	}
	return addrs
}

// MasterOf returns the master that first held the keys of site.
func (c *Cluster) MasterOf(site string) *Server {
	c.t.Helper()
	for _, master := range c.Masters {
		err := master.Client.Exists(context.Background(), "{@"+site+"}").Err()
		if !redis.HasErrorPrefix(err, "MOVED") {
			must(c.t, err)
			return master
		}
	}
	c.t.Fatalf("no master of %s holds %q", strings.Join(c.Addrs(), ", "), site)
	return nil
}
