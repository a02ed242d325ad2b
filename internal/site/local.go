package site

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
)

// localState is what a node must know even when its store does not. It is never changed once it is published.
type localState struct {
	Store string           `json:"store,omitzero"` // the identity of the store that the node has used
	Holds map[string]*Hold `json:"holds,omitempty"`
}

// unknownStore is an identity that no store has.
const unknownStore = "unknown"

// localRoom is taken on the disk beforehand, so that the file can be written when the disk is full.
const localRoom = 64 << 10

// localFile keeps a localState on the first line of a file.
type localFile struct {
	state atomic.Pointer[localState]

	mu    sync.Mutex
	path  string // empty: in memory only
	saved bool
}

func (f *localFile) load() *localState { return f.state.Load() }

// OpenLocal names the file in which the node keeps its store's identity, and what the store has not taken yet.
// gone says whether other signs show that there was a store, which is now lost; first is set if there is no file yet.
func (n *Node) OpenLocal(path string, gone func(first bool) bool) {
	data, _ := os.ReadFile(path) // One that cannot be read cannot be written either, which SaveLocal reports.
	line, _, _ := bytes.Cut(data, []byte("\n"))
	var state localState
	first := len(line) == 0
	unreadable := !first && json.Unmarshal(line, &state) != nil
	stored := state.Store
	if unreadable || state.Store == "" && gone(first) {
		state.Store = unknownStore
	}
	n.local.mu.Lock()
	defer n.local.mu.Unlock()
	n.local.state.Store(&state)
	// A command that opens the store beside a running Caddy must not write that one's file without need.
	if n.local.path, n.local.saved = path, !first && state.Store == stored; !n.local.saved {
		_ = n.local.save() // SaveLocal reports a failure, and tries again.
	}
}

// SaveLocal writes the node's file, if that has failed before.
func (n *Node) SaveLocal() error {
	n.local.mu.Lock()
	defer n.local.mu.Unlock()
	if n.local.saved {
		return nil
	}
	return n.local.save()
}

// update changes the state at once. Its error says only that the change will not outlast the process.
func (f *localFile) update(change func(*localState)) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	next := localState{Store: f.load().Store, Holds: map[string]*Hold{}}
	maps.Copy(next.Holds, f.load().Holds)
	change(&next)
	f.state.Store(&next)
	return f.save()
}

// save writes in place, since a new file and a rename would need free space.
func (f *localFile) save() (err error) {
	defer func() { f.saved = err == nil }()
	if f.path == "" {
		return nil
	}
	data, err := json.Marshal(f.load())
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(f.path), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(f.path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	data = append(data, '\n')
	// Room comes first, so that a full disk never leaves half of a line.
	if info, statErr := file.Stat(); statErr == nil && info.Size() < int64(max(localRoom, len(data))) {
		_, err = file.WriteAt(bytes.Repeat([]byte("\n"), max(localRoom, len(data))-int(info.Size())), info.Size())
	}
	if err == nil {
		_, err = file.WriteAt(data, 0)
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("saving the node's own state: %w", err)
	}
	return nil
}
