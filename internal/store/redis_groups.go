package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

var (
	unescapeSite = strings.NewReplacer("%25", "%", "%7D", "}")
	escapeGlob   = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`)
)

// groups walks the keyspace. A register of sites would be quicker, but could not expire with their
// values, nor be written atomically with them in a Cluster.
func (r *Redis) groups(ctx context.Context, logs bool) ([]group, error) {
	class := "ids:"
	if logs {
		class = "log:"
	}
	keys, err := r.keys(ctx, escapeGlob.Replace(r.prefix)+"{@*}:"+class+"*")
	if err != nil {
		return nil, unavailable(r.name, err)
	}
	var groups []group
	for _, key := range keys {
		site, rest, _ := strings.Cut(strings.TrimPrefix(key, r.prefix+"{@"), "}:")
		if name, ok := strings.CutPrefix(rest, class); ok {
			groups = append(groups, group{unescapeSite.Replace(site), name})
		}
	}
	slices.SortFunc(groups, func(a, b group) int { return cmp.Or(cmp.Compare(a.site, b.site), cmp.Compare(a.name, b.name)) })
	return slices.Compact(groups), nil
}

// keys takes as long as the keyspace needs, but fails once Redis has been silent for the timeout.
func (r *Redis) keys(ctx context.Context, pattern string) (keys []string, err error) {
	deadline := time.Now().Add(redisTimeout)
	masters, err := r.masters(ctx, deadline)
	if err != nil {
		return nil, err
	}
	for _, master := range masters {
		for cursor, done := uint64(0), false; !done; done = cursor == 0 {
			var part []string
			step, cancel := context.WithDeadline(ctx, deadline)
			part, cursor, err = master.Scan(step, cursor, pattern, 2000).Result()
			if cancel(); err != nil {
				return nil, err
			}
			keys, deadline = append(keys, part...), time.Now().Add(redisTimeout)
		}
	}
	return keys, nil
}

// Risks lists the masters' settings with which Redis loses what it has acknowledged, as redis.conf spells them.
func (r *Redis) Risks(ctx context.Context) (risks []string, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, redisTimeout, errTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	masters, err := r.masters(ctx, deadline)
	if err != nil {
		return nil, unavailable(r.name, err)
	}
	for _, master := range masters {
		info, err := master.InfoMap(ctx, "persistence", "memory").Result()
		if err != nil {
			return nil, unavailable(r.name, err)
		}
		if info["Persistence"]["aof_enabled"] == "0" {
			risks = append(risks, "appendonly no")
		}
		if policy := info["Memory"]["maxmemory_policy"]; policy != "" && policy != "noeviction" && info["Memory"]["maxmemory"] != "0" {
			risks = append(risks, "maxmemory-policy "+policy)
		}
	}
	slices.Sort(risks)
	return slices.Compact(risks), nil
}

func (r *Redis) masters(ctx context.Context, deadline time.Time) (masters []*redis.Client, err error) {
	ctx, cancel := context.WithDeadlineCause(ctx, deadline, errTimeout)
	defer cancel()
	if err := r.checkFormat(ctx); err != nil {
		return nil, err
	}
	if single, ok := r.client.(*redis.Client); ok {
		return []*redis.Client{single}, nil
	}
	cluster, _ := r.client.(*redis.ClusterClient)
	return servingMasters(ctx, cluster)
}

// share is a master's part of the slots that the Cluster has handed out.
type share struct {
	master     *redis.Client
	own, total int
	err        error
}

// servingMasters returns once the masters that have answered hold all slots. A Cluster goes on
// listing a master that it has replaced, and that one may never answer.
func servingMasters(ctx context.Context, cluster *redis.ClusterClient) (masters []*redis.Client, err error) {
	shares := make(chan share)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	safe.Go(func() {
		defer close(shares)
		report := func(s share) {
			select {
			case shares <- s:
			case <-ctx.Done():
			}
		}
		report(share{err: cluster.ForEachMaster(ctx, func(ctx context.Context, master *redis.Client) error {
			return safe.Do(func() error { report(shareOf(ctx, master)); return nil })
		})})
	})
	covered := 0
	for s := range shares {
		if err = cmp.Or(err, s.err); s.own == 0 {
			continue
		}
		if masters, covered = append(masters, s.master), covered+s.own; covered >= s.total {
			return masters, nil
		}
	}
	return nil, cmp.Or(err, context.Cause(ctx), errors.New("some slots have no master"))
}

func shareOf(ctx context.Context, master *redis.Client) share {
	id, err := master.ClusterMyID(ctx).Result()
	if err != nil {
		return share{err: err}
	}
	slots, err := master.ClusterSlots(ctx).Result() //nolint:staticcheck // It names only the masters that hold slots, which is what is wanted.
	s := share{master: master, err: err}
	for _, span := range slots {
		if s.total += span.End - span.Start + 1; len(span.Nodes) > 0 && span.Nodes[0].ID == id {
			s.own += span.End - span.Start + 1
		}
	}
	return s
}
