package source

import (
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/filter"
)

// Problem is something wrong with a server's settings or binlogd's account.
type Problem struct {
	Cause string
	// SQL mends it, if SQL can.
	SQL []string
	// Variable and Value name the server setting to change, if it is one.
	Variable, Value string
}

// Problems lists all that keeps binlogd from streaming this server's changes.
func (c *Conn) Problems() ([]Problem, error) {
	if c.MariaDB && !c.AtLeast(10, 5) || c.Variables["binlog_row_metadata"] == "" {
		return []Problem{{Cause: "version " + c.Version + " cannot log column names; upgrade to MySQL 8.0 or MariaDB 10.5"}}, nil
	}
	if c.Variables["log_bin"] != "ON" {
		return []Problem{{
			Cause:    "the binlog is off; add log_bin to the server's option file, remove skip-log-bin, and restart it",
			Variable: "log_bin", Value: "ON",
		}}, nil
	}
	problems := slices.Concat(c.want("binlog_format", "ROW", ""), c.wantGTIDs(), c.want("binlog_row_metadata", "FULL", ""))

	if c.Replicates && !c.logsReplicatedChanges() && (c.ReadOnly || !c.Stalled) {
		variable := "log_replica_updates"
		if c.Variables[variable] == "" {
			variable = "log_slave_updates"
		}
		problems = append(problems, Problem{
			Cause:    "it is a replica that keeps what it applies out of its binlog; add " + variable + " to its option file and restart it, or read from its primary",
			Variable: variable, Value: "ON",
		})
	}

	_, err := c.Files()
	if err == nil {
		_, err = c.Replicas() // on MySQL, needs what streaming needs
	}
	if code(err) == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR {
		return append(problems, c.grantsProblem()), nil
	}
	return problems, err
}

// Doubts lists the settings that let binlogd stream but weaken its promise.
func (s Server) Doubts() []Problem {
	doubts := slices.Concat(
		s.want("sync_binlog", "1", ", so a crash of the host can lose transactions that were already published"),
		s.want("binlog_row_image", "FULL", ", so events lack the columns that are not logged"),
		s.want("binlog_checksum", "CRC32", ", so a damaged binlog can go unnoticed"))
	if s.MariaDB {
		doubts = append(doubts, s.want("gtid_strict_mode", "ON", ", so GTIDs can go out of order and hide transactions")...)
	}
	if s.ReadOnly && s.Stalled {
		doubts = append(doubts, Problem{Cause: "it is a replica whose replication is not running, so changes on its primary do not arrive; start it, or add the primary to source.url"})
	}
	return doubts
}

// Unlogged lists the server's own binlog filters that may hide selected tables.
func (c *Conn) Unlogged(tables filter.Filter) ([]Problem, error) {
	status, err := c.show("BINARY LOG STATUS", "MASTER STATUS")
	if len(status) == 0 {
		return nil, err
	}
	var problems []Problem
	if only := status[0]["binlog_do_db"]; only != "" {
		problems = append(problems, Problem{Cause: "binlog_do_db limits the binlog to " + only +
			", so changes to other databases are not published. If you need those, remove it from the server's option file and restart it"})
	}
	for db := range strings.SplitSeq(status[0]["binlog_ignore_db"], ",") {
		if db != "" && tables.MatchDB(db) {
			problems = append(problems, Problem{Cause: "binlog_ignore_db keeps database " + db + " out of the binlog, so its changes are not published. " +
				"Remove that from the server's option file and restart it, or add the database to tables.exclude"})
		}
	}
	return problems, nil
}

func (s Server) want(variable, value, consequence string) []Problem {
	if s.Variables[variable] == value {
		return nil
	}
	return []Problem{{
		Cause:    variable + " is " + s.Variables[variable] + ", not " + value + consequence,
		SQL:      []string{s.set(variable, value)},
		Variable: variable, Value: value,
	}}
}

func (s Server) set(variable, value string) string {
	if s.MariaDB {
		return "SET GLOBAL " + variable + " = " + value + ";"
	}
	return "SET PERSIST " + variable + " = " + value + ";"
}

func (s Server) wantGTIDs() []Problem {
	problems := s.want("gtid_mode", "ON", "")
	if s.MariaDB || problems == nil {
		return nil
	}
	// The server moves only one step at a time.
	sql := []string{s.set("enforce_gtid_consistency", "ON")}
	steps := []string{"OFF", "OFF_PERMISSIVE", "ON_PERMISSIVE"}
	for _, step := range steps[slices.Index(steps, s.Variables["gtid_mode"])+1:] {
		sql = append(sql, "SET GLOBAL gtid_mode = "+step+";")
	}
	problems[0].SQL = append(sql, problems[0].SQL...)
	return problems
}

func (s Server) grantsProblem() Problem {
	return Problem{
		Cause: "the account lacks a replication grant",
		SQL:   []string{"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + s.Account + ";"},
	}
}

// Describe gives the causes of problems and then all the SQL, ready to paste.
func (s Server) Describe(problems ...Problem) string {
	var causes, sql []string
	for _, p := range problems {
		causes, sql = append(causes, p.Cause), append(sql, p.SQL...)
	}
	text := "source " + s.Addr + ": " + strings.Join(causes, "; ")
	if len(sql) == 0 {
		return text
	}
	if s.MariaDB && problems[0].Variable != "" {
		text += ". Change the server's option file to match"
	}
	return text + ". Run: " + strings.Join(sql, " ")
}

func (c *Conn) require() error {
	problems, err := c.Problems()
	if len(problems) > 0 {
		return fault.Halt(fault.Source, "%s", c.Describe(problems...))
	}
	return err
}

// CheckServerID halts if the server or one of its other replicas has self's server-id.
func (s Server) CheckServerID(self Replica, replicas map[uint32]string) error {
	const remedy = "set source.server_id to one that is free"
	if self.ServerID == s.ServerID {
		return fault.Halt(fault.Source, "server-id %d is that of source %s itself; %s", self.ServerID, s.Addr, remedy)
	}
	if host, registered := replicas[self.ServerID]; registered && host != self.Host {
		return fault.Halt(fault.Source, "server-id %d is in use by another replica of source %s (host %q); stop that, or %s", self.ServerID, s.Addr, host, remedy)
	}
	return nil
}
