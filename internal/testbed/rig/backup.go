package rig

import (
	"os"
	"path/filepath"
)

// Backup copies the data directory of an idle server, binlog included, as a
// snapshot of its disk would. It returns the copy's path.
func (s *MySQLServer) Backup(t T) string {
	t.Helper()
	dir := TempDir(t)
	s.Freeze(t)
	defer s.Thaw(t)
	must(t, "back up "+s.Name, os.CopyFS(dir, os.DirFS(s.DataDir)))
	return dir
}

// Restore kills the server and starts it on a Backup.
func (s *MySQLServer) Restore(t T, backup string) {
	t.Helper()
	s.Kill(t)
	must(t, "wipe "+s.Name, os.RemoveAll(s.DataDir))
	must(t, "restore "+s.Name, os.CopyFS(s.DataDir, os.DirFS(backup)))
	s.Start(t)
}

// CopyUUID gives a MySQL that is down the UUID of s, as a copied disk would.
func (s *MySQLServer) CopyUUID(t T, to *MySQLServer) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(s.DataDir, "auto.cnf"))
	must(t, "read the UUID of "+s.Name, err)
	must(t, "set the UUID of "+to.Name, os.WriteFile(filepath.Join(to.DataDir, "auto.cnf"), data, 0o600))
}
