//go:build !linux

package rig

import "syscall"

// childAttributes leaves the child in its parent's process group: without
// Linux's parent-death signal, that is what lets Ctrl-C end both.
func childAttributes() *syscall.SysProcAttr { return nil }

// checkFrozen cannot tell without Linux's /proc.
func checkFrozen(int) error { return nil }
