package rig

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
)

//go:embed files
var files embed.FS

func embedded(name string) string {
	text, err := files.ReadFile("files/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// runDir holds all that this process makes. Its path is short, since a socket's is limited to 104 bytes.
var runDir = sync.OnceValues(func() (string, error) {
	const prefix = "/tmp/wpmcp-rig-"
	// A process that was killed could not remove its own.
	others, _ := filepath.Glob(prefix + "*")
	for _, dir := range others {
		var pid int
		if _, err := fmt.Sscanf(dir, prefix+"%d-", &pid); err == nil && errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
			_ = os.RemoveAll(dir)
		}
	}
	dir, err := os.MkdirTemp("/tmp", fmt.Sprintf("wpmcp-rig-%d-", os.Getpid()))
	if err != nil {
		return "", err
	}
	atShutdown(func() { _ = os.RemoveAll(dir) })
	return filepath.EvalSymlinks(dir)
})

// TempDir makes a folder that lasts until [Shutdown].
func TempDir(t T, name string) string {
	t.Helper()
	parent, err := runDir()
	check(t, err)
	dir, err := os.MkdirTemp(parent, name)
	check(t, err)
	return dir
}

func writeFile(t T, path, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(path), 0o750))
	check(t, os.WriteFile(path, []byte(text), 0o600))
}

// readFile takes a log that nothing has written to yet for an empty one.
func readFile(path string) string {
	text, _ := os.ReadFile(path)
	return string(text)
}

func cachePath(name string) (string, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "caddy-wpmcp", name)
	return path, os.MkdirAll(filepath.Dir(path), 0o750)
}

// lock takes the named lock among all of this user's processes. Closing the file releases it.
func lock(name string, flags int) (*os.File, error) {
	path, err := cachePath(filepath.Join("locks", name))
	if err != nil {
		return nil, err
	}
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Cached returns the named folder of the user's cache. When it is not there, fill makes its contents first.
func Cached(t T, name string, fill func(dir string)) string {
	t.Helper()
	dir, err := cachePath(name)
	check(t, err)
	held, err := lock(name, 0)
	check(t, err)
	defer held.Close()

	if _, err := os.Stat(dir); errors.Is(err, fs.ErrNotExist) {
		partial := dir + ".partial"
		check(t, os.RemoveAll(partial))
		check(t, os.Mkdir(partial, 0o750))
		fill(partial)
		check(t, os.Rename(partial, dir))
	}
	return dir
}

// announce tells the person at the terminal what is about to fill a folder of the cache. A test's own log would come too late.
func announce(what, dir string) { fmt.Fprintf(os.Stderr, "%s into %s\n", what, filepath.Dir(dir)) }

// FreePort reserves a port until the test ends. It lies below the range from which the kernel
// picks, so nothing takes it while a server is starting or restarting.
func FreePort(t T) int {
	t.Helper()
	for range 1000 {
		port := 20000 + rand.IntN(4000)
		held, err := lock("port-"+strconv.Itoa(port), syscall.LOCK_NB)
		if err != nil {
			continue
		}
		listener, err := net.Listen("tcp", net.JoinHostPort(loopback, strconv.Itoa(port)))
		if err != nil {
			check(t, held.Close())
			continue
		}
		check(t, listener.Close())
		t.Cleanup(func() { _ = held.Close() })
		return port
	}
	t.Fatalf("found no free port on %s", loopback)
	return 0
}
