package rig

import "syscall"

// childAttributes has the kernel kill the child when its parent dies without
// cleaning up, and keeps a terminal's Ctrl-C for the parent to handle.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}
