package source

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/filter"
)

// Topic is the requirement that a Problem is about.
type Topic string

// The topics of Problems and Warnings.
const (
	TopicVersion Topic = "version"
	TopicBinlog  Topic = "binlog"
	TopicGTIDs   Topic = "gtids"
	TopicReplica Topic = "replica"
	TopicGrants  Topic = "grants"
)

// Problem is something wrong with a server's settings or binlogd's account.
type Problem struct {
	Topic Topic
	Cause string
	// Remedy is a sentence, less its full stop, on what SQL cannot mend.
	Remedy string
	// SQL can be pasted into this server as it stands.
	SQL []string
	// Steps takes the place of SQL where other servers or a wait must come between the statements.
	Steps []Step
}

// Problems lists all that keeps binlogd from streaming this server's changes.
func (c *Conn) Problems() ([]Problem, error) {
	if c.MariaDB && !c.AtLeast(10, 5) || !c.AtLeast(5, 7) {
		return []Problem{{Topic: TopicVersion, Cause: "version " + c.Version + " is too old; upgrade to MySQL 5.7 or MariaDB 10.5"}}, nil
	}
	if c.logsInEngine() {
		return []Problem{{
			Topic:  TopicBinlog,
			Cause:  "it keeps its binlog in InnoDB (binlog_storage_engine), in a form that binlogd cannot read",
			Remedy: "Remove binlog_storage_engine from the server's option file and restart it, or read from a replica that does without",
		}}, nil
	}
	var replicas map[uint32]string
	_, err := c.Files()
	if err == nil || code(err) == mysql.ER_NO_BINARY_LOGGING {
		replicas, err = c.Replicas() // on MySQL, needs what streaming needs
	}
	denied := code(err) == mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR
	// A server in MIXED format logs some rows already, so its replicas have had to take them.
	problems := c.settingProblems(len(replicas) > 0 || denied && c.Variables["binlog_format"] == "STATEMENT")
	if denied {
		problems = append(problems, c.grantsProblem())
	} else if err != nil {
		return problems, err
	}
	if c.LogsNames() {
		return problems, nil
	}
	sees, err := c.SeesDefinitions()
	if err == nil && !sees {
		problems = append(problems, c.DefinitionsProblem("any table"))
	}
	return problems, err
}

// LogsNames reports whether the server puts the names of columns, and all else that their values need, into its binlog.
func (s Server) LogsNames() bool { return s.Variables["binlog_row_metadata"] == "FULL" }

// NeedsDefinitions reports whether any table's rows can need more than the server logs with them.
func (s Server) NeedsDefinitions(c config.Config) bool {
	return !s.LogsNames() || s.MariaDB && c.NATS.MariaDBNativeTypes
}

// settingProblems is told whether replicas may follow the server, which a change could then stop.
func (s Server) settingProblems(followed bool) []Problem {
	var problems []Problem
	service, managed := s.Service()
	if s.Variables["log_bin"] != "ON" {
		options := "log_bin"
		if s.Variables["server_id"] == "0" {
			options = "log_bin and a server_id above 0" // MySQL 5.7 does not start without one
		}
		problems = append(problems, Problem{
			Topic: TopicBinlog, Cause: "the binlog is off",
			Remedy: cmp.Or(service.enableBinlog, "Add "+options+" to the server's option file, remove skip-log-bin, and restart it"),
		})
	}
	problems = append(problems, s.wantRowFormat(followed)...)

	if s.DropsReplicatedChanges() {
		variable := "log_replica_updates"
		if s.Variables[variable] == "" {
			variable = "log_slave_updates"
		}
		remedy := "Add " + variable + " to its option file and restart it"
		if managed {
			remedy = service.set(variable + " to ON")
		}
		problems = append(problems, Problem{
			Topic: TopicReplica, Cause: "it is a replica that keeps what it applies out of its binlog",
			Remedy: remedy + ", or read from its primary",
		})
	}
	return problems
}

const stoppedCause = "it is a replica whose replication is not running, so changes on its primary do not arrive"

func (s Server) stoppedRemedy() string {
	return "Start its replication, or " + s.primaryRemedy() + ". If it is the primary now, run RESET " + s.replicaKeyword() + " ALL"
}

// primaryRemedy says how to read a replica's primary. An offset means nothing there, so listing both would change nothing.
func (s Server) primaryRemedy() string {
	if s.LacksGTIDs() {
		return "put the primary in its place in source.url, and go on by time as the halt then says"
	}
	return "add the primary to source.url"
}

// Warnings lists the settings that let binlogd stream but weaken its promise.
func (s Server) Warnings() []Problem {
	warnings := slices.Concat(
		s.want("sync_binlog", "1", ", so a crash of the host can lose transactions that were already published"),
		s.want("binlog_row_image", "FULL", ", so events lack the columns that are not logged"),
		s.want("binlog_checksum", "CRC32", ", so a damaged binlog can go unnoticed"),
		s.wantStrictGTIDs())
	switch r := s.Replication; {
	case r.Stopped:
		warnings = append(warnings, Problem{Topic: TopicReplica, Cause: stoppedCause, Remedy: s.stoppedRemedy()})
	case r.Hidden:
		warnings = append(warnings, Problem{
			Topic: TopicReplica,
			Cause: "it is a replica that hides its status from the account, " +
				"so a blocked or delayed applier shows only while the primary keeps writing",
			SQL: []string{"GRANT SLAVE MONITOR ON *.* TO " + s.Account + ";"},
		})
	}
	return warnings
}

// Unlogged lists the server's own binlog filters that may hide selected tables.
func (c *Conn) Unlogged(tables filter.Filter) ([]Problem, error) {
	status, err := c.show("BINARY LOG STATUS", "MASTER STATUS")
	if len(status) == 0 {
		return nil, err
	}
	var problems []Problem
	if only := status[0]["binlog_do_db"]; only != "" {
		problems = append(problems, Problem{Topic: TopicBinlog, Cause: "binlog_do_db limits the binlog to " + only +
			", so changes to other databases are not published. If you need those, remove it from the server's option file and restart it"})
	}
	for db := range strings.SplitSeq(status[0]["binlog_ignore_db"], ",") {
		if db != "" && tables.MatchDB(db) {
			problems = append(problems, Problem{Topic: TopicBinlog,
				Cause: "binlog_ignore_db keeps database " + db + " out of the binlog, so its changes are not published. " +
					"Remove that from the server's option file and restart it, or add the database to tables.exclude"})
		}
	}
	return problems, nil
}

func (s Server) grantsProblem() Problem {
	return Problem{
		Topic: TopicGrants,
		Cause: "the account lacks a replication grant",
		SQL:   []string{"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO " + s.Account + ";"},
	}
}

// DefinitionsProblem is that of an account which may not read the definitions of some tables, and has to.
func (s Server) DefinitionsProblem(tables string) Problem {
	return Problem{
		Topic:  TopicGrants,
		Cause:  "the binlog has no column names, and the account may not read the definition of " + tables,
		Remedy: "Grant SELECT on the selected tables, or REFERENCES, which shows definitions but no rows",
		SQL:    []string{"GRANT REFERENCES ON *.* TO " + s.Account + ";"},
	}
}

// Describe gives the causes of problems, their remedies and then all the SQL, ready to paste.
func (s Server) Describe(problems ...Problem) string {
	var causes, remedies, sql []string
	for _, p := range problems {
		causes, sql = append(causes, p.Cause), append(sql, p.SQL...)
		if p.Remedy != "" && !slices.Contains(remedies, p.Remedy) {
			remedies = append(remedies, p.Remedy)
		}
		for i, step := range p.Steps {
			remedies = append(remedies, fmt.Sprintf("Step %d: %s", i+1, strings.TrimSuffix(step.String(), ";")))
		}
	}
	if len(sql) > 0 {
		remedies = append(remedies, "Run: "+strings.Join(sql, " "))
	}
	return strings.Join(slices.Insert(remedies, 0, "source "+s.Addr+": "+strings.Join(causes, "; ")), ". ")
}

// DescribeEach describes problems one by one.
func (s Server) DescribeEach(problems []Problem) []string {
	var texts []string
	for _, p := range problems {
		texts = append(texts, s.Describe(p))
	}
	return texts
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
		return fault.Halt(fault.Source, "server-id %d is in use by another replica of source %s (host %q); stop that, or %s", self.ServerID,
			s.Addr, host, remedy)
	}
	return nil
}
