package rig

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// childAttributes has the kernel kill the child when its parent dies without
// cleaning up, and keeps a terminal's Ctrl-C for the parent to handle.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
}

// checkFrozen reports a thread of the process that has neither stopped nor ended.
func checkFrozen(pid int) error {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid))
	for _, thread := range threads {
		if stat, err := os.ReadFile(thread); err == nil && !bytes.Contains(stat, []byte(") T ")) {
			return fmt.Errorf("a thread is at %.40q", stat)
		}
	}
	return err
}
