package rig

import (
	"os"
	"path/filepath"
)

// CopyBinary returns a private copy of a program, which no later build replaces.
func CopyBinary(t T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, "read the binary", err)
	private := filepath.Join(TempDir(t), filepath.Base(path))
	must(t, "copy the binary", os.WriteFile(private, data, 0o700))
	return private
}

// SetBinary makes the replica run another build of binlogd from its next start.
func (r *Replica) SetBinary(path string) { r.path = path }
