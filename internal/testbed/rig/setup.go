package rig

import (
	"cmp"
	"os"
	"slices"
)

// Setup is what a server is given besides a binlog in ROW format.
type Setup string

// MariaDB logs GTIDs under any Setup, and MySQL 5.7 logs row metadata under none.
const (
	// Full is GTIDs, FULL row metadata, a synced binlog and utf8mb4.
	Full Setup = "full"
	// NoMetadata is Full with the server's own default for binlog_row_metadata.
	NoMetadata Setup = "no-metadata"
	// NoGTIDs is Full with the server's own defaults for GTIDs.
	NoGTIDs Setup = "no-gtids"
	// AsInstalled is nothing more. The character set is latin1 on MySQL 5.7, and on MariaDB before 11.6.
	AsInstalled Setup = "as-installed"
)

// DefaultSetup returns the one that BINLOGD_TEST_SETUP names, else Full.
func DefaultSetup(t T) Setup {
	t.Helper()
	setup := cmp.Or(Setup(os.Getenv("BINLOGD_TEST_SETUP")), Full)
	if all := []Setup{Full, NoMetadata, NoGTIDs, AsInstalled}; !slices.Contains(all, setup) {
		t.Fatalf("BINLOGD_TEST_SETUP is %q, which is none of %q", setup, all)
	}
	return setup
}

func (setup Setup) flags(d mysqld) []string {
	if setup == AsInstalled {
		return nil
	}
	flags := []string{"--sync-binlog=1", "--character-set-server=utf8mb4"}
	if setup != NoMetadata && !d.before8 {
		flags = append(flags, "--binlog-row-metadata=FULL")
	}
	switch {
	case setup == NoGTIDs:
		return flags
	case d.mariaDB:
		return append(flags, "--gtid-strict-mode=ON")
	}
	return append(flags, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
}

// HasGTIDs reports whether the server gives its transactions GTIDs now.
func (s *MySQLServer) HasGTIDs(t T) bool {
	t.Helper()
	return s.MariaDB || s.Value(t, "SELECT @@global.gtid_mode") == "ON"
}

// HasMetadata reports whether the server logs FULL row metadata now.
func (s *MySQLServer) HasMetadata(t T) bool {
	t.Helper()
	return !s.Is57() && s.Value(t, "SELECT @@global.binlog_row_metadata") == "FULL"
}

// Is57 reports whether s is MySQL 5.7.
func (s *MySQLServer) Is57() bool { return !s.MariaDB && !s.MySQLAtLeast(8) }

// Skipper is a T that can be skipped.
type Skipper interface {
	T
	Skipf(format string, args ...any)
}

// SkipWithoutGTIDs skips a test that needs GTIDs, unless the server has them.
func (s *MySQLServer) SkipWithoutGTIDs(t Skipper) {
	t.Helper()
	if !s.HasGTIDs(t) {
		t.Skipf("the server has no GTIDs")
	}
}

// SkipWithoutMetadata skips a test that needs FULL row metadata, unless the server logs it.
func (s *MySQLServer) SkipWithoutMetadata(t Skipper) {
	t.Helper()
	if !s.HasMetadata(t) {
		t.Skipf("the server logs no column names")
	}
}

// SkipOn57 skips a test on MySQL 5.7, which lacks the named feature.
func (s *MySQLServer) SkipOn57(t Skipper, feature string) {
	t.Helper()
	if s.Is57() {
		t.Skipf("MySQL 5.7 lacks %s", feature)
	}
}
