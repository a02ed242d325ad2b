//go:build !linux

package redistest

import "syscall"

// diesWithParent can do so only on Linux.
func diesWithParent() *syscall.SysProcAttr { return nil }
