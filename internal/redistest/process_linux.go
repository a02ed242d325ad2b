package redistest

import "syscall"

// diesWithParent uses SIGKILL, which ends a frozen server too.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
