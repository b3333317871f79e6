package pipeline

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/format"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

// This file finds the transactions that would halt a run for one cause. It publishes and stores nothing.

// The most that one search lists. Together they keep the stored list under about 100 KiB.
const (
	mostAlike        = 10_000
	mostAlikeOrigins = 100
	mostAlikeTables  = 1000
)

// Search says what FindAlike looks for.
type Search struct {
	Config config.Config
	Rules  *shape.Rules
	// From is a position before Halted, which is the transaction that has the Cause.
	From   position.Position
	Halted gtid.GTID
	Cause  fault.Cause
	// Count, unless it is zero, ends the search once so many are found. Within bounds its time.
	Count  int
	Within time.Duration
}

// Alike is what a search has found. It is empty if even the halted transaction does not show the cause.
type Alike struct {
	// Transactions is in the binlog's order, and begins with the halted one.
	Transactions []gtid.GTID
	// Later holds all but that one. A table's notice comes with the last that changes it, since whoever reads the table
	// again before that would go on to apply older events to newer rows.
	Later       record.Skips
	First, Last time.Time
	// Tables holds those that they change. A zero one is any.
	Tables map[schema.Name]bool
	// Stopped is the limit or the failure that ended the search, if any did.
	Stopped error
}

// FindAlike reads from a halt towards the end of the binlog.
func FindAlike(ctx context.Context, s Search) (Alike, error) {
	conn, err := source.Connect(ctx, s.Config.Source, &s.From)
	if err != nil {
		return Alike{}, err
	}
	defer conn.Close()
	f, reader, err := newFinder(s, conn)
	if err != nil {
		return Alike{}, err
	}
	tooLong := fmt.Errorf("the search stopped after %s", s.Within)
	reading, stop := context.WithTimeoutCause(ctx, s.Within, tooLong)
	defer stop()
	err = conn.ReadAhead(reading, s.Config.Source, reader, func(step *binlog.Step) bool {
		f.Stopped = cmp.Or(context.Cause(reading), f.catalogue.err)
		if f.Stopped == nil && (step.Kind == binlog.Finished || step.Kind == binlog.Prepared) {
			return f.take(step)
		}
		return f.Stopped != nil
	})
	if err != nil {
		f.Stopped = cmp.Or(context.Cause(reading), err)
	}
	f.settle()
	return f.Alike, nil
}

// finder is one search. It is its reader's Follower.
type finder struct {
	Search
	Alike
	// producer only plans tables and decodes rows.
	producer  *producer
	catalogue *catalogue
	// unsettled has for each table the last transaction so far that changes it.
	unsettled map[schema.Name]gtid.GTID
	origins   map[gtid.GTID]bool // without their numbers
}

func newFinder(s Search, conn *source.Conn) (*finder, binlog.Config, error) {
	reader, err := conn.ReaderConfig()
	if err != nil {
		return nil, reader, err
	}
	reader.Schema, err = conn.SchemaServer()
	if err != nil {
		return nil, reader, err
	}
	encoder, err := format.New(s.Config)
	if err != nil {
		return nil, reader, err
	}
	f := &finder{
		Search: s, Alike: Alike{Later: record.Skips{}, Tables: map[schema.Name]bool{}},
		producer: &producer{run: &run{Options: Options{Config: s.Config}}, server: conn.Server, encoder: encoder, plans: map[*row.Table]*plan{}},
		catalogue: &catalogue{
			untracked: untracked{report: func(string) {}}, conn: conn, server: reader.Schema,
			tables: map[schema.Name]*schema.Table{}, defined: map[schema.Name]bool{},
		},
		unsettled: map[schema.Name]gtid.GTID{}, origins: map[gtid.GTID]bool{},
	}
	f.producer.rules.Store(s.Rules)
	reader.Start = s.From
	if s.From.Rereads() {
		reader.Start = s.From.Unlisted() // a summary does not list all open XA transactions
	}
	reader.Tables, reader.SpoolDir = s.Config.Tables, s.Config.SpoolDir
	reader.Fingerprints = s.Rules.Fingerprints(conn.Server)
	reader.Tolerant, reader.Follower, reader.Definer = true, f, f.catalogue
	return f, reader, nil
}

// take lists a transaction if it has the cause, and reports whether the search is over.
func (f *finder) take(step *binlog.Step) bool {
	isFirst := len(f.Transactions) == 0
	if isFirst && step.GTID != f.Halted {
		return false
	}
	if f.causeOf(step) != f.Cause {
		return isFirst
	}
	f.Transactions = append(f.Transactions, step.GTID)
	f.origins[gtid.GTID{Origin: step.GTID.Origin, Server: step.GTID.Server}] = true
	if isFirst || step.Time.Before(f.First) {
		f.First = step.Time
	}
	if step.Time.After(f.Last) {
		f.Last = step.Time
	}
	for table := range step.Changed {
		f.Tables[table] = true
	}
	if !isFirst { // that one is skipped as any single one is, with notices of its own
		f.Later[step.GTID] = false
		for table := range step.Changed {
			f.unsettled[table] = step.GTID
		}
	}
	f.Stopped = f.limit()
	return f.Stopped != nil || len(f.Transactions) == f.Count
}

// limit says why the list is full, or returns nil.
func (f *finder) limit() error {
	switch {
	case len(f.Transactions) == mostAlike:
		return fmt.Errorf("one order takes only %d transactions", mostAlike)
	case len(f.Tables) >= mostAlikeTables:
		return fmt.Errorf("one order takes the transactions of only %d tables", mostAlikeTables)
	case len(f.origins) == mostAlikeOrigins:
		return fmt.Errorf("one order takes the transactions of only %d origins", mostAlikeOrigins)
	}
	return nil
}

// settle has each table's last transaction so far give notice.
func (f *finder) settle() {
	for _, g := range f.unsettled {
		f.Later[g] = true
	}
	clear(f.unsettled)
}

// Follow settles before DDL that could take a foreign key away, and with it the notice for a child.
func (f *finder) Follow(_ gtid.GTID, sql string, in schema.Session) error {
	for _, t := range statement.Parse(sql, in.DB, in.Mode()).Targets {
		if t.Action == statement.Alter || t.Action == statement.Rename {
			f.settle()
		}
	}
	return nil
}

func (*finder) Pass(gtid.GTID) {}

// causeOf returns the cause of the first fault in a transaction. It is empty if there is none, or that has no cause.
func (f *finder) causeOf(step *binlog.Step) fault.Cause {
	if step.Fault != nil || step.Kind == binlog.Prepared {
		return fault.Of(step.Fault).Cause // the rows of an XA transaction are decoded at its commit
	}
	if f.Cause == fault.Statement || f.Cause == fault.Incident || f.Cause == fault.Savepoint {
		return "" // only the reader finds those
	}
	for rows, err := range step.Rows() {
		if err != nil {
			return ""
		}
		if cause, faulty := f.causeIn(rows); faulty {
			return cause
		}
	}
	return ""
}

func (f *finder) causeIn(rows binlog.Rows) (cause fault.Cause, faulty bool) {
	plan, decoder := f.producer.plan(rows.Table), &f.producer.rows
	// The catalogue's key may be younger than the rows.
	keyIsSure := !f.catalogue.defined[schema.Name{DB: rows.Table.DB, Name: rows.Table.Name}]
	_ = decoder.Reset(rows.Table, rows.Op, rows.PartialJSON, rows.Body) // Err has it too
	for decoder.Next() {
		if decoder.IsPast() || plan.omitted[decoder.Op()] || !keyIsSure {
			continue
		}
		before, after := plan.Apply(decoder.Before(), decoder.After())
		switch {
		case decoder.Op() == row.Insert && f.Config.NATS.Partitions > 1 && plan.lacksKey(after):
			return fault.NoKey, true
		case plan.hasOnlyRowID(before):
			return fault.RowID, true
		}
	}
	return fault.Of(decoder.Err()).Cause, decoder.Err() != nil
}
