package check

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

// host is the check of one of the source's servers.
type host struct {
	report
	conn       *source.Conn // nil if it was not reached; closed once the check is over
	privileges source.Privileges
	// replicas is nil if the account may not list them.
	replicas map[uint32]string
	// computed is nil unless the settings hide columns.
	computed []source.Computed
}

func checkHost(ctx context.Context, cfg config.Config, addr string) host {
	h := host{report: report{target: "source", addr: addr}}
	conn, err := source.Dial(ctx, cfg.Source, addr)
	if err != nil {
		h.add(Fail, "connection", err.Error(), "")
		return h
	}
	defer conn.Close()
	h.conn = conn
	h.pass("connection", "logged in as "+conn.Account)
	// After a query has timed out, the library refuses the rest at once.
	if encrypted, err := conn.Encrypted(); h.answered("tls", err) {
		h.transport(encrypted, addr, "Turn on source.tls")
	}
	if h.requirements(cfg) {
		h.durability()
		h.clock()
		h.catalog(cfg.Tables)
		h.mariaDBTables(cfg)
		h.hiddenColumns(cfg.Shape)
	}
	return h
}

func (h *host) problems(level Level, item string, problems []source.Problem) {
	for _, p := range problems {
		h.add(level, item, p.Cause, p.Remedy, p.SQL...)
		h.findings[len(h.findings)-1].Steps = p.Steps
	}
}

// requirements reports what a replica would halt on or warn of, and whether it is worth going on.
func (h *host) requirements(cfg config.Config) bool {
	c := h.conn
	problems, err := c.Problems()
	if err == nil {
		h.privileges, err = c.Privileges()
	}
	if err != nil {
		h.add(Fail, "connection", err.Error(), "")
		return false
	}
	about := func(topic source.Topic, all []source.Problem) []source.Problem {
		return slices.DeleteFunc(slices.Clone(all), func(p source.Problem) bool { return p.Topic != topic })
	}
	warnings := append(c.Warnings(), c.Advice()...)
	if len(about(source.TopicGrants, problems)) == 0 {
		problems = append(problems, c.Ungranted(h.privileges)...)
		if unlogged, err := c.Unlogged(cfg.Tables); h.answered("filters", err) { // this needs the grants
			warnings = append(warnings, unlogged...)
		}
	}
	if replicas, err := c.Replicas(); err == nil && (!c.MariaDB || h.privileges.Any("REPLICATION MASTER ADMIN")) {
		h.replicas = replicas
	}

	version, role := c.Version, "not a replica, or one that logs what it applies"
	if service, managed := c.Service(); managed {
		version += " on " + service.Name + ", with which binlogd is untested"
	}
	if c.Replicates {
		role = "a replica that logs what it applies"
	}
	binlog, grants := "on and synced, with full rows and column names", "the account may replicate"
	if !c.LogsNames() {
		binlog = "on and synced, with full rows; their columns' names come from the tables' definitions"
		grants += ", and read the selected tables' definitions"
	}
	for _, item := range []struct {
		topic source.Topic
		pass  string
	}{
		{source.TopicVersion, version},
		{source.TopicBinlog, binlog},
		{source.TopicGTIDs, "on"},
		{source.TopicReplica, role},
		{source.TopicGrants, grants},
	} {
		name, failures := string(item.topic), about(item.topic, problems)
		h.problems(Fail, name, failures)
		if item.topic == source.TopicVersion && len(failures) > 0 {
			return false
		}
		if item.topic == source.TopicGrants && len(failures) == 0 {
			h.definitions(cfg)
		}
		h.problems(Warn, name, about(item.topic, warnings))
		h.passIfClean(name, item.pass)
	}
	return true
}

func (h *host) durability() {
	if problems, err := h.conn.Transient(); h.answered("restart", err) {
		h.problems(Warn, "restart", problems)
		h.passIfClean("restart", "no setting depends on a SET GLOBAL")
	}
	if kept, problems, err := h.conn.Expiry(); h.answered("retention", err) {
		h.problems(Warn, "retention", problems)
		if kept > 0 {
			h.passIfClean("retention", fmt.Sprintf("the binlog is kept for %.0f hours", kept.Hours()))
		}
		h.passIfClean("retention", "the binlog does not expire")
	}
}

func (h *host) clock() {
	skew, err := h.conn.Skew()
	if !h.answered("clock", err) {
		return
	}
	if skew.Abs() > time.Second {
		direction := "ahead of"
		if skew < 0 {
			direction = "behind"
		}
		text := fmt.Sprintf("the server is %s %s this host, which distorts the reported lag", skew.Abs().Round(100*time.Millisecond), direction)
		h.add(Warn, "clock", text, "Synchronise both hosts with NTP")
	}
	h.passIfClean("clock", "within a second of this host's")
}
