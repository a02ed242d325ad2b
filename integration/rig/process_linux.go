package rig

import "syscall"

// childAttributes gives a child a process group of its own, and has the kernel end it with this
// process. The signal is SIGTERM because php-fpm must pass it on to its workers.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
}
