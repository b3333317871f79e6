package source

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
)

// Server is what a server said of itself when it was dialled.
type Server struct {
	Addr    string
	Version string
	MariaDB bool
	// Identity tells servers apart: MySQL's UUID, or MariaDB's server-id, host and port.
	Identity string
	ServerID uint32
	ReadOnly bool
	// Replication is how the server follows another, if it does.
	Replication
	// Account is the user that binlogd is logged in as, quoted for SQL.
	Account string
	// Variables holds the global variables that binlogd cares about.
	Variables map[string]string

	// Flavour is how the sets below name transactions. See [Conn.Use].
	Flavour gtid.Flavour
	// Executed is what the server has committed. Logged adds what it is
	// committing, which can be in the binlog already. Purged is what its binlog lacks.
	Executed, Logged, Purged gtid.Set

	gtids gtidSets
	// lastByServer is MariaDB's last GTID from each server in each domain.
	// files is the binlog, on MariaDB and in the File flavour.
	lastByServer []gtid.GTID
	files        []File
	// deletions holds the MariaDB domains that were deleted after the position that Connect was given.
	// With each it has the head of the first file that lacks it.
	deletions map[string]gtid.Set
}

// variablesQuery asks for all at once, since each SHOW VARIABLES adds about 2 ms to a takeover.
const variablesQuery = `SHOW GLOBAL VARIABLES WHERE Variable_name IN (
	'version', 'server_id', 'server_uuid', 'hostname', 'port', 'read_only', 'lower_case_table_names',
	'log_bin', 'binlog_format', 'binlog_row_metadata', 'binlog_row_image', 'binlog_checksum', 'sync_binlog',
	'binlog_order_commits', 'gtid_mode', 'enforce_gtid_consistency', 'gtid_strict_mode', 'log_slave_updates', 'log_replica_updates',
	'binlog_expire_logs_seconds', 'binlog_expire_logs_auto_purge', 'expire_logs_days', 'persisted_globals_load',
	'binlog_storage_engine', 'secure_timestamp', 'innodb_native_foreign_keys', 'partial_revokes',
	'explicit_defaults_for_timestamp', 'old_mode', 'basedir', 'version_comment', 'aurora_version', 'rds_release_date')`

func (c *Conn) inspect() error {
	rows, err := c.Query(variablesQuery)
	if err != nil {
		return err
	}
	v := map[string]string{}
	for _, row := range rows {
		v[row[0]] = row[1]
	}
	c.Variables = v
	c.Version = v["version"]
	c.ReadOnly = v["read_only"] != "OFF"
	c.MariaDB = strings.Contains(c.Version, "MariaDB")
	c.ServerID = uint32(number(v["server_id"]))
	if c.MariaDB {
		c.Identity = v["server_id"] + "@" + v["hostname"] + ":" + v["port"]
		c.Flavour = gtid.MariaDB
		err = c.inspectMariaDB()
	} else {
		c.Identity = v["server_uuid"]
		c.Flavour = gtid.MySQL
		err = c.inspectMySQL()
	}
	if err != nil {
		return err
	}
	if err := c.inspectReplication(); err != nil || !c.LacksGTIDs() {
		return err
	}
	return c.inspectFiles()
}

func (c *Conn) inspectMySQL() error {
	// SHOW VARIABLES would cut long sets short.
	rows, err := c.Query("SELECT CURRENT_USER(), @@GLOBAL.gtid_purged, @@GLOBAL.gtid_owned, @@GLOBAL.gtid_executed")
	if err != nil {
		return err
	}
	c.Account = quoteAccount(rows[0][0])
	c.Purged, err = gtid.Parse(rows[0][1])
	if err != nil {
		return err
	}
	c.Executed, err = gtid.Parse(rows[0][3])
	if err != nil {
		return err
	}
	owned, err := gtid.Parse(ownerPattern.ReplaceAllString(rows[0][2], ""))
	c.Logged = c.Executed.Union(owned)
	return err
}

// ownerPattern matches the thread that gtid_owned names after each GTID.
var ownerPattern = regexp.MustCompile(`#\d+`)

func (c *Conn) inspectMariaDB() error {
	oldest := "NULL"
	// Without the binlog or the grant, Problems has more to say than this error.
	if files, err := c.Files(); err == nil && len(files) > 0 && !c.logsInEngine() {
		c.files = files
		oldest = fmt.Sprintf("BINLOG_GTID_POS(X'%x', 4)", files[0].Name)
	}
	rows, err := c.Query("SELECT CURRENT_USER(), " + oldest + ", @@GLOBAL.gtid_binlog_pos, @@GLOBAL.gtid_binlog_state, " +
		oldest + " IS NULL")
	if err != nil {
		return err
	}
	if rows[0][4] == "1" {
		c.files = nil // the oldest has just been purged, so the list says nothing of Purged
	}
	c.Account = quoteAccount(rows[0][0])
	c.Purged, err = gtid.Parse(rows[0][1])
	if err != nil {
		return err
	}
	c.Executed, err = gtid.Parse(rows[0][2])
	if err != nil {
		return err
	}
	c.Logged = c.Executed
	for text := range strings.FieldsFuncSeq(rows[0][3], func(r rune) bool { return r == ',' }) {
		g, err := gtid.ParseOne(text)
		if err != nil {
			return err
		}
		c.lastByServer = append(c.lastByServer, g)
	}
	return nil
}

// logsInEngine reports whether MariaDB keeps its binlog in a storage engine, as it can since 12.3.
func (s Server) logsInEngine() bool { return s.Variables["binlog_storage_engine"] != "" }

func number(s string) uint64 {
	n, _ := strconv.ParseUint(s, 10, 64) // a variable that this server lacks counts as zero
	return n
}

func quoteAccount(account string) string {
	at := strings.LastIndexByte(account, '@')
	quote := func(s string) string { return "'" + strings.NewReplacer("'", "''", `\`, `\\`).Replace(s) + "'" }
	return quote(account[:max(at, 0)]) + "@" + quote(account[at+1:])
}

// Is reports whether s and other are one server. A copy of MySQL's data directory has the same Identity.
func (s Server) Is(other Server) bool {
	return s.Identity == other.Identity && s.Variables["hostname"] == other.Variables["hostname"] &&
		s.Variables["port"] == other.Variables["port"]
}

// FoldsNames reports whether the server ignores case in the names of databases and tables.
func (s Server) FoldsNames() bool { return number(s.Variables["lower_case_table_names"]) != 0 }

// AtLeast reports whether the server's version is major.minor or later.
func (s Server) AtLeast(major, minor int) bool {
	return s.versionNumber() >= major*10000+minor*100
}

// versionNumber writes the server's version as a versioned comment does.
func (s Server) versionNumber() int {
	var major, minor, patch int
	_, _ = fmt.Sscanf(s.Version, "%d.%d.%d", &major, &minor, &patch) // what it lacks counts as zero
	return major*10000 + minor*100 + patch
}

// Retention returns how long the server keeps its binlog, or zero if it sets no limit.
func (s Server) Retention() time.Duration {
	if s.Variables["binlog_expire_logs_auto_purge"] == "OFF" {
		return 0
	}
	if seconds := number(s.Variables["binlog_expire_logs_seconds"]); seconds > 0 {
		return time.Duration(seconds) * time.Second
	}
	return time.Duration(number(s.Variables["expire_logs_days"])) * 24 * time.Hour
}

// File is one of the server's binlog files.
type File struct {
	Name string
	Size uint64
}

// Files lists the binlog's files, oldest first.
func (c *Conn) Files() ([]File, error) {
	rows, err := c.Query("SHOW BINARY LOGS")
	files := make([]File, len(rows))
	for i, row := range rows {
		files[i] = File{Name: row[0], Size: number(row[1])}
	}
	return files, err
}

// Replicas returns the host that each connected replica reports, by server-id.
func (c *Conn) Replicas() (map[uint32]string, error) {
	rows, err := c.show("REPLICAS", "SLAVE HOSTS")
	if c.MariaDB && code(err) == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR {
		err = nil // MariaDB shows them only to administrators
	}
	replicas := map[uint32]string{}
	for _, row := range rows {
		replicas[uint32(number(row["server_id"]))] = row["host"]
	}
	return replicas, err
}

// ReaderConfig returns what a reader must know of this server.
func (c *Conn) ReaderConfig() (binlog.Config, error) {
	if c.charsets == nil {
		if err := c.readCharsets(); err != nil {
			return binlog.Config{}, err
		}
	}
	return binlog.Config{
		Dialect:   row.Dialect{MariaDB: c.MariaDB, Charsets: c.charsets},
		LowerCase: int(number(c.Variables["lower_case_table_names"])),
	}, nil
}

func (c *Conn) readCharsets() error {
	table := "COLLATIONS"
	if c.MariaDB && c.AtLeast(10, 10) {
		table = "COLLATION_CHARACTER_SET_APPLICABILITY" // the other has no ids for the UCA 14 collations
	}
	rows, err := c.Query("SELECT ID, CHARACTER_SET_NAME FROM information_schema." + table)
	if err != nil {
		return err
	}
	c.charsets = make(map[uint64]string, len(rows))
	for _, collation := range rows {
		c.charsets[number(collation[0])] = collation[1]
	}
	return nil
}
