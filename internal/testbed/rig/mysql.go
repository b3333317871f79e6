package rig

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// The account that every server has for binlogd, with only the grants that binlogd asks for.
const (
	User     = "binlogd"
	Password = "rig-Passw0rd"
)

// MySQLServer is a running MySQL or MariaDB.
type MySQLServer struct {
	*Process
	// Addr is the server's host:port.
	Addr string
	// Socket is the Unix socket on which root may log in without a password.
	Socket string
	// DataDir holds the data and the binlog.* files.
	DataDir  string
	ServerID uint32
	MariaDB  bool
	version  []int
	// DB is a pool of root connections that accept several statements at once.
	// It survives restarts.
	DB *sql.DB
}

// MySQL starts a server with the DefaultSetup.
func MySQL(t T, flags ...string) *MySQLServer {
	t.Helper()
	return DefaultSetup(t).MySQL(t, flags...)
}

// MySQL starts an empty server with nothing in its binlog. Flags are added last, so they override the Setup.
//
// The server is the one named by BINLOGD_TEST_MYSQLD, else MySQL's mysqld on
// PATH, else one that is installed under .tools on first use.
func (setup Setup) MySQL(t T, flags ...string) *MySQLServer {
	t.Helper()
	d, err := findMysqld(t)
	if err != nil {
		t.Fatalf("%v", err)
	}
	template, err := d.template(t.Context(), flags)
	must(t, "initialise MySQL", err)

	dir := TempDir(t)
	s := &MySQLServer{
		Addr:    Addr(t),
		Socket:  filepath.Join(dir, "mysql.sock"),
		DataDir: filepath.Join(dir, "data"),
		MariaDB: d.mariaDB,
	}
	must(t, "copy MySQL's data directory", os.CopyFS(s.DataDir, os.DirFS(template)))
	s.Process = newProcess(t, "mysqld "+s.Addr, dir, d.path, slices.Concat(d.serveFlags(dir, s.Addr), setup.flags(d), flags)...)
	s.DB = s.Open(t, "")
	s.ready = func(t T) error { return s.DB.PingContext(t.Context()) }
	s.Start(t)

	id, err := strconv.ParseUint(s.Value(t, "SELECT @@server_id"), 10, 32)
	must(t, "read the server id", err)
	s.ServerID = uint32(id)
	s.version = make([]int, 3)
	_, err = fmt.Sscanf(s.Value(t, "SELECT VERSION()"), "%d.%d.%d", &s.version[0], &s.version[1], &s.version[2])
	must(t, "read the server's version", err)
	s.Unlogged(t,
		fmt.Sprintf("CREATE USER %s IDENTIFIED BY '%s'", User, Password),
		"GRANT REPLICATION SLAVE, REPLICATION CLIENT, SELECT ON *.* TO "+User)
	return s
}

// MySQLAtLeast reports whether s is MySQL of a version, such as 8, 0, 23, or later. It is false for any MariaDB.
func (s *MySQLServer) MySQLAtLeast(version ...int) bool {
	return !s.MariaDB && slices.Compare(s.version, version) >= 0
}

// URL is the source.url for binlogd's account.
func (s *MySQLServer) URL() string { return SourceURL(s.Addr) }

// SourceURL is the source.url for binlogd's account on the given servers or proxies.
func SourceURL(addrs ...string) string {
	return "mysql://" + User + ":" + Password + "@" + strings.Join(addrs, ",")
}

// Open returns a new pool of root connections whose default database is db, which may be empty.
func (s *MySQLServer) Open(t T, db string) *sql.DB {
	t.Helper()
	cfg := mysql.NewConfig()
	cfg.User = "root"
	cfg.Net, cfg.Addr = "unix", s.Socket
	cfg.DBName = db
	cfg.MultiStatements, cfg.InterpolateParams = true, true
	cfg.MaxAllowedPacket = 0        // the server's
	cfg.Logger = &mysql.NopLogger{} // tests break connections on purpose
	connector, err := mysql.NewConnector(cfg)
	must(t, "configure the MySQL client", err)
	pool := sql.OpenDB(connector)
	t.Cleanup(func() { _ = pool.Close() })
	return pool
}

// Exec runs statements in order, as root, on one new connection. What they
// leave in the session (USE, SET, an open transaction) ends with the call.
func (s *MySQLServer) Exec(t T, statements ...string) {
	t.Helper()
	pool := s.Open(t, "")
	defer pool.Close()
	conn, err := pool.Conn(t.Context())
	must(t, "connect to "+s.Name, err)
	defer conn.Close()
	for _, statement := range statements {
		if _, err := conn.ExecContext(t.Context(), statement); err != nil {
			t.Fatalf("%.300s: %v", statement, err)
		}
	}
}

// Unlogged is Exec with the binlog switched off.
func (s *MySQLServer) Unlogged(t T, statements ...string) {
	t.Helper()
	s.Exec(t, append([]string{"SET sql_log_bin = 0"}, statements...)...)
}

// Value returns the single value that a query yields, as text.
func (s *MySQLServer) Value(t T, query string, args ...any) string {
	t.Helper()
	var value string
	must(t, query, s.DB.QueryRowContext(t.Context(), query, args...).Scan(&value))
	return value
}

// Rows returns a query's rows as text, by column name. A NULL is left out.
func (s *MySQLServer) Rows(t T, query string, args ...any) []map[string]string {
	t.Helper()
	rows, err := s.rows(t.Context(), query, args...)
	must(t, query, err)
	return rows
}

func (s *MySQLServer) rows(ctx context.Context, query string, args ...any) ([]map[string]string, error) {
	rows, err := s.DB.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values := make([]sql.NullString, len(columns))
	targets := make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	var result []map[string]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make(map[string]string, len(columns))
		for i, v := range values {
			if v.Valid {
				row[columns[i]] = v.String
			}
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

// GTIDs returns the set of transactions that the server has executed.
func (s *MySQLServer) GTIDs(t T) string {
	t.Helper()
	if s.MariaDB {
		return s.Value(t, "SELECT @@global.gtid_binlog_pos")
	}
	return strings.ReplaceAll(s.Value(t, "SELECT @@global.gtid_executed"), "\n", "")
}
