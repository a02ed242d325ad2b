//go:build !windows

package store

import (
	"os"
	"syscall"
)

// unlockFile frees bbolt's lock. Closing the file would not, for as long as it is mapped into memory.
func unlockFile(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }
