package store

import (
	"cmp"
	"context"
	"crypto/sha1" //nolint:gosec // Redis names scripts by SHA-1.
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

const (
	// redisTimeout leaves the gateway time to answer 503 within two seconds.
	redisTimeout = 1500 * time.Millisecond
	// pipeWorkers is the number of pipelines in flight to one server. Few, so that commands gather.
	pipeWorkers = 2
)

var errTimeout = fmt.Errorf("no answer within %v", redisTimeout)

// Script is a Lua script whose keys all belong to one site.
type Script struct{ source, digest string }

// NewScript prepares source, which may use now() for Redis's clock in Unix milliseconds.
func NewScript(source string) *Script {
	source = `local function now() local t = redis.call('TIME') return t[1] * 1000 + math.floor(t[2] / 1000) end` + "\n" + source
	digest := sha1.Sum([]byte(source)) //nolint:gosec // See the import.
	return &Script{source, hex.EncodeToString(digest[:])}
}

// command is one command or script on its way to Redis.
type command struct {
	*redis.Cmd
	key    string
	script *Script
}

// NoRetry keeps the Cluster client from sending a command again after a lost reply, which would
// apply it twice. Redirects are still followed.
func (*command) NoRetry() bool { return true }

func newCommand(name, key string, args ...any) *command {
	return &command{Cmd: redis.NewCmd(context.Background(), append([]any{name, key}, args...)...), key: key}
}

func (s *Script) command(keys []string, args ...any) *command {
	all := append(make([]any, 0, 3+len(keys)+len(args)), "evalsha", s.digest, len(keys))
	for _, key := range keys {
		all = append(all, key)
	}
	cmd := redis.NewCmd(context.Background(), append(all, args...)...)
	cmd.SetFirstKeyPos(3)
	return &command{Cmd: cmd, key: keys[0], script: s}
}

// commandBatch holds one caller's commands for one server. They belong to the worker until done is closed.
type commandBatch struct {
	commands []*command
	deadline time.Time
	done     chan struct{}
	err      error
}

// Run runs script once, in a pipeline with whatever else is waiting. A nil reply is no error.
func (r *Redis) Run(ctx context.Context, script *Script, keys []string, args ...any) (*redis.Cmd, error) {
	return r.do(ctx, script.command(keys, args...))
}

func (r *Redis) do(ctx context.Context, c *command) (*redis.Cmd, error) {
	if err := r.doAll(ctx, []*command{c})[0]; err != nil {
		return nil, err
	}
	return c.Cmd, nil
}

// doAll returns an error or nil for each command. A command may be read only when it has nil.
func (r *Redis) doAll(ctx context.Context, commands []*command) []error {
	ctx, cancel := context.WithTimeoutCause(ctx, redisTimeout, errTimeout)
	defer cancel()
	if err := r.checkFormat(ctx); err != nil {
		return fill(make([]error, len(commands)), err)
	}
	return r.exchange(ctx, commands)
}

func (r *Redis) checkFormat(ctx context.Context) error {
	if r.formatChecked.Load() {
		return nil
	}
	c := formatScript.command([]string{r.prefix + "format"}, strconv.Itoa(Format))
	if err := r.exchange(ctx, []*command{c})[0]; err != nil {
		return err
	}
	if err := checkFormat(c.text()); err != nil {
		return unavailable(r.name, err)
	}
	r.formatChecked.Store(true)
	return nil
}

var formatScript = NewScript(`
local format = redis.call('GET', KEYS[1])
if not format then redis.call('SET', KEYS[1], ARGV[1]) end
return format or ARGV[1]`)

func (c *command) text() string {
	text, _ := c.Val().(string)
	return text
}

func (r *Redis) exchange(ctx context.Context, commands []*command) []error {
	errs := make([]error, len(commands))
	batches, of, err := r.byServer(ctx, commands)
	if err != nil {
		return fill(errs, unavailable(r.name, err))
	}
	for server, batch := range batches {
		select {
		case r.queue(server) <- batch:
		case <-ctx.Done():
		case <-r.closed.Done():
		}
	}
	for i, c := range commands {
		err := r.await(ctx, of[i])
		if err == nil {
			err = c.Err()
		}
		if err != nil && !errors.Is(err, redis.Nil) {
			errs[i] = unavailable(r.name, err)
		}
	}
	return errs
}

// byServer makes a batch for each server, so that a Cluster's frozen master holds up only its own sites.
func (r *Redis) byServer(ctx context.Context, commands []*command) (batches map[string]*commandBatch, of []*commandBatch, err error) {
	if ctx.Err() != nil {
		return nil, nil, context.Cause(ctx)
	}
	deadline, _ := ctx.Deadline()
	batches, of = map[string]*commandBatch{}, make([]*commandBatch, len(commands))
	for i, c := range commands {
		server := ""
		if cluster, ok := r.client.(*redis.ClusterClient); ok {
			master, err := cluster.MasterForKey(ctx, c.key)
			if err != nil {
				return nil, nil, err
			}
			server = master.Options().Addr
		}
		if batches[server] == nil {
			batches[server] = &commandBatch{deadline: deadline, done: make(chan struct{})}
		}
		of[i] = batches[server]
		of[i].commands = append(of[i].commands, c)
	}
	return batches, of, nil
}

func (r *Redis) await(ctx context.Context, batch *commandBatch) error {
	select {
	case <-batch.done:
	case <-ctx.Done():
	case <-r.closed.Done():
		return errClosed
	}
	select {
	case <-batch.done:
		return batch.err
	default:
		return context.Cause(ctx)
	}
}

func (r *Redis) queue(server string) chan<- *commandBatch {
	r.mu.Lock()
	defer r.mu.Unlock()
	queue := r.queues[server]
	if queue == nil {
		queue = make(chan *commandBatch, 256)
		r.queues[server] = queue
		for range pipeWorkers {
			safe.Go(func() { r.work(queue) })
		}
	}
	return queue
}

func (r *Redis) work(queue <-chan *commandBatch) {
	for {
		select {
		case first := <-queue:
			batches := drain(queue, first)
			err := safe.Do(func() error { r.send(batches); return nil })
			for _, batch := range batches {
				batch.err = cmp.Or(batch.err, err)
				close(batch.done)
			}
		case <-r.closed.Done():
			return
		}
	}
}

// send drops what has waited past its deadline, since its caller has been told that it failed. The automatic
// pipelining of go-redis writes it all the same, and a frozen Redis applies it on waking.
func (r *Redis) send(batches []*commandBatch) {
	var commands []*command
	now := time.Now()
	for _, batch := range batches {
		if now.After(batch.deadline) {
			batch.err = errTimeout
		} else {
			commands = append(commands, batch.commands...)
		}
	}
	r.pipeline(commands)
	// A script that Redis does not know has not run, so sending its source is no retry.
	var unknown []*command
	for _, c := range commands {
		if c.script != nil && c.Err() != nil && redis.HasErrorPrefix(c.Err(), "NOSCRIPT") {
			c.Args()[0], c.Args()[1] = "eval", c.script.source
			c.SetErr(nil)
			unknown = append(unknown, c)
		}
	}
	r.pipeline(unknown)
}

func (r *Redis) pipeline(commands []*command) {
	if len(commands) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), redisTimeout)
	defer cancel()
	pipe := r.client.Pipeline()
	for _, c := range commands {
		_ = pipe.Process(ctx, c) // It only queues.
	}
	if _, err := pipe.Exec(ctx); err != nil {
		// A failure to connect, such as a wrong password, is not always copied to the commands.
		for _, c := range commands {
			if c.Err() == nil && c.Val() == nil {
				c.SetErr(err)
			}
		}
	}
}
