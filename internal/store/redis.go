package store

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// Redis is the store that nodes share. A site's keys start with the prefix and the hash tag {@site}:
//
//	:value:kind:id  a value
//	:ids:kind       a sorted set of the kind's ids by expiry, which expires with the last of them
//	:log:name       a sorted set of a log's entries by number; each member starts with its number
//	:lock:kind:id   a lock
type Redis struct {
	derived
	client        redis.UniversalClient
	name, prefix  string
	formatChecked atomic.Bool

	closed     context.Context
	markClosed context.CancelFunc

	mu     sync.Mutex
	queues map[string]chan *commandBatch
}

// NewRedis checks options, and does no I/O.
func NewRedis(options RedisOptions) (*Redis, error) {
	client, name, err := options.client()
	if err != nil {
		return nil, err
	}
	r := &Redis{client: client, name: name, prefix: cmp.Or(options.Prefix, defaultPrefix), queues: map[string]chan *commandBatch{}}
	r.s = r
	r.closed, r.markClosed = context.WithCancel(context.Background())
	return r, nil
}

var (
	escapeSite = strings.NewReplacer("%", "%25", "}", "%7D")
	escapeKind = strings.NewReplacer("%", "%25", ":", "%3A")
)

// SiteKey names a Redis key in the site's Cluster slot. The @ keeps the hash tag from being empty.
func (r *Redis) SiteKey(site, class, name string) string {
	return r.prefix + "{@" + escapeSite.Replace(site) + "}:" + class + ":" + name
}

// ValueKey names the Redis string that holds key's value, for scripts that read it.
func (r *Redis) ValueKey(key Key) string {
	return r.SiteKey(key.Site, "value", escapeKind.Replace(key.Kind)+":"+key.ID)
}

// Expected encodes value for a script, which can then tell an absent value ("") from an empty one ("=").
func Expected(value []byte) string {
	if value == nil {
		return ""
	}
	return "=" + string(value)
}

// GetMany implements Store.
func (r *Redis) GetMany(ctx context.Context, keys []Key) []Result {
	commands := make([]*command, len(keys))
	for i, key := range keys {
		commands[i] = newCommand("get", r.ValueKey(key))
	}
	results := make([]Result, len(keys))
	for i, err := range r.doAll(ctx, commands) {
		switch {
		case err != nil:
			results[i].Err = err
		case commands[i].Val() == nil:
			results[i].Err = ErrNotFound
		default:
			results[i].Value = []byte(commands[i].text())
		}
	}
	return results
}

// A full Redis refuses a script only if its first write needs memory. applySource's does, unless it deletes.
var (
	applyScript       = NewScript(applySource)
	urgentApplyScript = NewScript(`redis.call('ZREMRANGEBYSCORE', KEYS[2], -1, -1) ` + applySource)
)

var applySource = usageSource + `
local id, expected, next, ttl, adds = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])
local name, owner, bytes, limit = ARGV[6], ARGV[7], tonumber(ARGV[8]), tonumber(ARGV[9])
local u = name ~= '' and usage(KEYS[3], KEYS[4], KEYS[5])
if expected ~= '*' then
	local held = redis.call('GET', KEYS[1])
	if (held and '=' .. held or '') ~= expected then return 0 end
end
if limit > 0 and not u.admits(name, owner, bytes, limit) then return -1 end
local time = now()
if ttl < 0 then
	redis.call('DEL', KEYS[1])
	redis.call('ZREM', KEYS[2], id)
elseif ttl == 0 then
	redis.call('SET', KEYS[1], next)
	redis.call('ZADD', KEYS[2], 'inf', id)
else
	redis.call('SET', KEYS[1], next, 'PXAT', time + ttl)
	redis.call('ZADD', KEYS[2], time + ttl, id)
end
if u then u.apply(name, owner, bytes, ttl > 0 and time + ttl or 'inf') end
redis.call('ZREMRANGEBYSCORE', KEYS[2], 0, time - 1)
expireWithLast(KEYS[2], {KEYS[2]})
for i = 1, #KEYS - 5 do
	local log, seq = KEYS[5 + i], ARGV[8 + 2 * i]
	if i <= adds then
		redis.call('ZREMRANGEBYSCORE', log, seq, seq)
		redis.call('ZADD', log, seq, ARGV[9 + 2 * i])
	else
		redis.call('ZREMRANGEBYSCORE', log, 0, seq)
	end
end
return 1`

func (r *Redis) applyCommand(script *Script, c *Change) *command {
	expected, ttl := "*", Milliseconds(c.TTL)
	if !c.Force {
		expected = Expected(c.Old)
	}
	if c.deletes() {
		ttl = -1
	}
	counted := ""
	if c.charge.counted {
		counted = escapeKind.Replace(c.Key.Kind) + ":" + c.Key.ID
	}
	keys := append([]string{r.ValueKey(c.Key), r.SiteKey(c.Key.Site, "ids", c.Key.Kind)}, r.usageKeys(c.Key.Site)...)
	// The values are copied, since a worker may still send them after the caller has timed out.
	args := []any{c.Key.ID, expected, string(c.Next), ttl, len(c.Add), counted, c.charge.owner, c.charge.bytes, c.charge.limit}
	for _, entry := range c.Add {
		member := binary.BigEndian.AppendUint64(make([]byte, 0, numberBytes+len(entry.Value)), entry.Seq)
		keys, args = append(keys, r.SiteKey(c.Key.Site, "log", entry.Log)), append(args, entry.Seq, append(member, entry.Value...))
	}
	for _, trim := range c.Trim {
		keys, args = append(keys, r.SiteKey(c.Key.Site, "log", trim.Log)), append(args, trim.Through, "")
	}
	return script.command(keys, args...)
}

func (r *Redis) apply(ctx context.Context, changes []Change) []error {
	errs := make([]error, len(changes))
	var commands []*command
	var indexes []int
	script := applyScript
	if ctx.Value(urgentKey{}) != nil {
		script = urgentApplyScript
	}
	for i := range changes {
		if errs[i] = changes[i].check(); errs[i] == nil {
			commands, indexes = append(commands, r.applyCommand(script, &changes[i])), append(indexes, i)
		}
	}
	for i, err := range r.doAll(ctx, commands) {
		if err == nil && commands[i].Val() == int64(0) {
			err = ErrConflict
		} else if err == nil && commands[i].Val() == int64(-1) {
			err = ErrFull
		}
		errs[indexes[i]] = err
	}
	return errs
}

// Read implements Store.
func (r *Redis) Read(ctx context.Context, site, log string, span Span) ([]Entry, error) {
	name, start, end := "zrangebyscore", span.From, span.To
	if span.Reverse {
		name, start, end = "zrevrangebyscore", span.To, span.From
	}
	reply, err := r.do(ctx, newCommand(name, r.SiteKey(site, "log", log), start, end, "limit", 0, span.Limit))
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for _, member := range texts(reply.Val()) {
		data := []byte(member)
		if len(data) < numberBytes {
			return nil, unavailable(r.name, errors.New("the log "+log+" holds an entry that caddy-wpmcp did not write"))
		}
		entries = append(entries, Entry{log, binary.BigEndian.Uint64(data), data[numberBytes:]})
	}
	return entries, nil
}

func texts(reply any) []string {
	values, _ := reply.([]any)
	texts := make([]string, len(values))
	for i, value := range values {
		texts[i], _ = value.(string)
	}
	return texts
}

// Members lists a sorted set in order of name, a part at a time so that Redis is never held up.
func (r *Redis) Members(ctx context.Context, key string) ([]string, error) {
	var members []string
	for cursor := "0"; ; {
		reply, err := r.do(ctx, newCommand("zscan", key, cursor, "count", 1000))
		if err != nil {
			return nil, err
		}
		parts, _ := reply.Slice()
		for pair := range slices.Chunk(texts(parts[1]), 2) {
			members = append(members, pair[0])
		}
		if cursor, _ = parts[0].(string); cursor == "0" {
			slices.Sort(members)
			return slices.Compact(members), nil
		}
	}
}

var pageScript = NewScript(`
local page, room = {}, tonumber(ARGV[1])
for i, key in ipairs(KEYS) do
	local value = redis.call('GET', key) or ''
	page[2 * i - 1], page[2 * i] = value, redis.call('PTTL', key)
	room = room - #value
	if room <= 0 then break end
end
return page`)

func (r *Redis) items(ctx context.Context, site, kind string, each func(item) error) error {
	const pageItems, noExpiry = 256, -1
	ids, err := r.Members(ctx, r.SiteKey(site, "ids", kind))
	for err == nil && len(ids) > 0 {
		keys := make([]string, min(len(ids), pageItems))
		for i := range keys {
			keys[i] = r.ValueKey(Key{site, kind, ids[i]})
		}
		reply, err := r.Run(ctx, pageScript, keys, pageBytes)
		if err != nil {
			return err
		}
		page, _ := reply.Slice()
		for pair := range slices.Chunk(page, 2) {
			value, _ := pair[0].(string)
			if ttl, _ := pair[1].(int64); ttl > 0 || ttl == noExpiry {
				if err := each(item{ids[0], []byte(value), time.Duration(max(ttl, 0)) * time.Millisecond}); err != nil {
					return err
				}
			}
			ids = ids[1:]
		}
	}
	return err
}

// Close implements Store.
func (r *Redis) Close() error {
	if r.closed.Err() != nil {
		return nil
	}
	r.markClosed()
	return r.client.Close()
}
