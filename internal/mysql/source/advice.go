package source

import (
	"slices"
	"strings"
)

// This file says how to change a server's settings without stopping its replicas or its application.

// Step is one of several that must be finished in order.
type Step struct {
	// Text is a sentence, less its full stop, that says where and when to run SQL.
	Text string   `json:"text"`
	SQL  []string `json:"sql,omitempty"`
}

// String puts the SQL on the line of its condition, so that no list of steps can be pasted as a whole.
func (s Step) String() string {
	if len(s.SQL) == 0 {
		return s.Text
	}
	return s.Text + ": " + strings.Join(s.SQL, " ")
}

// Advice lists the settings that binlogd works without, and says what each would give.
func (s Server) Advice() []Problem {
	advice := s.adviseGTIDs()
	if s.Variables["binlog_row_metadata"] == "" {
		return advice // MySQL 5.7 has no such setting
	}
	return append(advice, s.want("binlog_row_metadata", "FULL", ". That is optional. With FULL the binlog names its columns, "+
		"so binlogd needs no grant on tables, and DDL that it cannot follow or that is not logged never halts it")...)
}

// want returns a problem unless the variable has the value.
func (s Server) want(variable, value, consequence string) []Problem {
	if s.Variables[variable] == value {
		return nil
	}
	p := s.change(variable, value)
	p.Cause = variable + " is " + s.Variables[variable] + ", not " + value + consequence
	if variable == "binlog_format" || variable == "binlog_row_image" {
		p.addRemedy("Open sessions keep their old " + variable + ", so make the application connect again afterwards")
	}
	return []Problem{p}
}

func (p *Problem) addRemedy(sentence string) {
	if p.Remedy != "" {
		p.Remedy += ". "
	}
	p.Remedy += sentence
}

// change says how to give a variable a value for good. The caller adds the cause.
func (s Server) change(variable, value string) Problem {
	p := Problem{Topic: TopicBinlog}
	if strings.Contains(variable, "gtid") {
		p.Topic = TopicGTIDs
	}
	if service, managed := s.Service(); managed {
		p.Remedy = service.set(variable + " to " + value)
		return p
	}
	p.SQL = []string{s.set(variable, value)}
	if !s.persists() {
		p.Remedy = "Change the server's option file to match"
	}
	return p
}

// persists reports whether the server has SET PERSIST.
func (s Server) persists() bool { return !s.MariaDB && s.AtLeast(8, 0) }

func (s Server) set(variable, value string) string {
	if s.persists() {
		return "SET PERSIST " + variable + " = " + value + ";"
	}
	return "SET GLOBAL " + variable + " = " + value + ";"
}

// replicaKeyword returns the word that the server's statements have for a replica.
func (s Server) replicaKeyword() string {
	if s.MariaDB || s.Variables["log_replica_updates"] != "" {
		return "REPLICA"
	}
	return "SLAVE"
}

// wantRowFormat is told whether replicas may follow the server. One of MySQL's that logs in STATEMENT format stops at the
// first row that it is sent. One of MariaDB's logs the row as it is.
func (s Server) wantRowFormat(followed bool) []Problem {
	problems := s.want("binlog_format", "ROW", "")
	if problems == nil {
		return nil
	}
	p := &problems[0]
	const replicasFirst = "A replica that logs in STATEMENT format would stop at the first row, so change any such replica first"
	if _, managed := s.Service(); managed {
		if !s.MariaDB {
			p.addRemedy(replicasFirst)
		}
		return problems
	}
	// The applier is an open session too, and MySQL 8 refuses the change while it runs.
	applier := s.replicaKeyword() + " SQL_THREAD;"
	onReplica := []string{"STOP " + applier, s.set("binlog_format", "ROW"), "START " + applier}
	if s.Replicates && !s.Stopped {
		p.SQL = onReplica
	}
	if s.MariaDB {
		return problems
	}
	p.addRemedy(replicasFirst)
	if followed {
		p.Steps = []Step{
			{Text: "On each replica of this server, and on its own replicas before it", SQL: onReplica},
			{Text: "Only then, on this server", SQL: p.SQL},
		}
		p.SQL = nil
	}
	return problems
}

func (s Server) wantStrictGTIDs() []Problem {
	if !s.MariaDB {
		return nil
	}
	problems := s.want("gtid_strict_mode", "ON", ", so GTIDs can go out of order and hide transactions")
	if problems != nil && s.Replicates {
		p := &problems[0]
		p.Steps = []Step{{Text: "Make sure that this replica logs no changes of its own in its primary's domain, or its replication will stop"}}
		if p.SQL != nil {
			p.Steps = append(p.Steps, Step{Text: "Only then", SQL: p.SQL})
		}
		p.SQL = nil
	}
	return problems
}

// adviseGTIDs gives what is left of MySQL's procedure for turning GTIDs on while the servers run. It has no SQL to paste
// at once: the application must be tried first, and a replica that is not connected now cannot be seen.
func (s Server) adviseGTIDs() []Problem {
	mode := s.Variables["gtid_mode"]
	if s.MariaDB || mode == "ON" {
		return nil
	}
	var steps []Step
	if enforce := s.Variables["enforce_gtid_consistency"]; enforce != "ON" {
		if enforce != "WARN" {
			steps = append(steps, s.onEveryServer("enforce_gtid_consistency", "WARN"))
		}
		steps = append(steps,
			Step{Text: "Let the usual workload run, and change the application until no error log warns of GTID consistency"},
			s.onEveryServer("enforce_gtid_consistency", "ON"))
	}
	modes := []string{"OFF", "OFF_PERMISSIVE", "ON_PERMISSIVE"}
	for _, next := range modes[slices.Index(modes, mode)+1:] {
		steps = append(steps, s.onEveryServer("gtid_mode", next))
	}
	steps = append(steps,
		Step{Text: "On every server, wait for a 0 from", SQL: []string{"SHOW GLOBAL STATUS LIKE 'Ongoing_anonymous_transaction_count';"}},
		Step{Text: "Wait until every replica, binlogd and any other reader of the binlog has all that was logged so far"},
		s.onEveryServer("gtid_mode", "ON"))
	if _, managed := s.Service(); !managed && !s.persists() {
		steps = append(steps, Step{Text: "Put enforce_gtid_consistency = ON and gtid_mode = ON into every server's option file"})
	}
	return []Problem{{
		Topic: TopicGTIDs,
		Cause: "gtid_mode is " + mode + ", not ON. That is optional. With GTIDs binlogd follows a failover by itself; " +
			"without them it halts on any other server until it is given a position",
		Remedy: "Bring the primary and all its replicas to this server's settings, and then finish each step on all of them before the next",
		Steps:  steps,
	}}
}

func (s Server) onEveryServer(variable, value string) Step {
	service, managed := s.Service()
	if !managed {
		return Step{Text: "On every server", SQL: []string{s.set(variable, value)}}
	}
	if variable == "gtid_mode" {
		variable = service.gtidMode
	}
	return Step{Text: service.set(variable+" to "+value) + " for every instance, and restart those that wait for it"}
}
