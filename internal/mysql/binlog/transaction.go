package binlog

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/statement"
	"github.com/binlogd/binlogd/internal/position"
)

// transaction is the one being read. Between transactions it is zero.
type transaction struct {
	transactionHeader
	// reread is set if an earlier run finished it, and wanted if its changes are still needed.
	reread, wanted bool
	// skipped is set if an order passes over it.
	skipped bool
	// changed is nil unless its step is to say which tables it changes.
	changed map[statement.Table]bool
	// failure is why the changes cannot be had, of a reread XA transaction or under a Tolerant reader.
	failure  error
	start    uint64 // its offset in the file
	unlogged statement.Table
	thread   uint32
}

func (r *Reader) begin(e event) (err error) {
	if !r.txn.gtid.IsZero() {
		return errors.New("it has no end in the binlog")
	}
	r.txn.transactionHeader, err = parseTransactionHeader(e, &r.origins)
	if err == nil {
		r.txn.start, err = r.name(&r.txn.transactionHeader, e)
	}
	r.txn.reread = r.reread.includes(r.txn.gtid)
	r.txn.wanted = !r.txn.reread && !r.cfg.OnlyStatements || r.reread.wants(r.txn.gtid, r.txn.xa)
	if !r.txn.reread && r.cfg.Skips != nil && r.cfg.Skips(r.txn.gtid) {
		r.txn.skipped, r.txn.wanted = true, false
	}
	if r.txn.skipped || r.cfg.Tolerant {
		r.txn.changed = map[statement.Table]bool{}
	}
	r.fingerprint.begin(e, r.txn.transactionHeader)
	r.tables.endStatement()
	return err
}

func (r *Reader) continueTransaction(e event) error {
	if r.txn.gtid.IsZero() {
		return fmt.Errorf("an event of type %d stands outside any transaction", e.kind)
	}
	err := r.apply(e)
	if err != nil && r.txn.reread && r.txn.wanted && fault.Of(err).Component == "" {
		// Its outcome may be published already, or it may have been passed over. Only a commit that is still to come halts.
		r.giveUp(err)
		return nil
	}
	return err
}

// giveUp drops the transaction's changes, and passes over the rest of them.
func (r *Reader) giveUp(why error) {
	r.txn.failure, r.txn.wanted = why, false
	r.spool.reset()
}

// tolerate takes a fault that does not hide where the transaction ends. It returns that, unless the reader goes on after it.
func (r *Reader) tolerate(err error) error {
	if err == nil || !r.cfg.Tolerant || r.txn.gtid.IsZero() || fault.Of(err).Component != "" {
		return err
	}
	r.giveUp(err)
	return nil
}

func (r *Reader) apply(e event) error {
	switch e.kind {
	case xidEvent:
		r.finish(e)
		return nil
	case xaPrepareEvent:
		return r.prepare(e)
	case queryEvent, deflatedQuery, executeLoadEvent:
		return r.query(e)
	}
	if e.kind == tableMapEvent && (r.txn.changed != nil || !r.txn.wanted && r.cfg.OnChange != nil) {
		const idAndFlags = 8
		db, name, _ := row.TableName(e.body[min(idAndFlags, len(e.body)):]) // a damaged one is any
		r.noteChange(statement.Table{DB: string(db), Name: string(name)})
	}
	switch {
	case !r.txn.wanted:
		return nil
	case e.kind == tableMapEvent:
		return r.tables.add(e.body)
	}
	return r.tolerate(r.rows(e))
}

func (r *Reader) noteChange(t statement.Table) {
	if r.txn.changed != nil {
		r.txn.changed[t] = true
	}
	if r.cfg.OnChange != nil {
		r.cfg.OnChange(r.txn.gtid, t)
	}
}

// finish ends the transaction, with whatever the spool holds as its changes.
func (r *Reader) finish(e event) {
	if r.txn.reread {
		r.spool.reset()
	} else {
		r.step = Step{
			Kind: Finished, GTID: r.txn.gtid, Time: r.txn.time, ServerID: e.server, Thread: r.txn.thread,
			Unlogged: r.txn.unlogged, changes: &r.spool,
			Skipped: r.txn.skipped, Fault: r.txn.failure, Changed: r.txn.changed,
			Witness: position.Witness{GTID: r.txn.gtid, Fingerprint: r.fingerprint.sum(), At: r.place},
		}
		r.step.Witness.At.Offset = r.txn.start
		if r.byFile {
			r.step.Witness.ServerID = e.server
		}
	}
	r.place.Offset = r.endOf(e)
	r.reread.pass(r.txn.gtid)
	if r.cfg.Follower != nil {
		r.cfg.Follower.Pass(r.txn.gtid)
	}
	r.txn = transaction{}
}

func (r *Reader) query(e event) error {
	q, err := parseQuery(e)
	if err != nil {
		return err
	}
	r.txn.thread = q.thread
	if string(q.text) == "BEGIN" {
		r.txn.open = true
		return nil
	}
	sql, s, err := r.classify(q)
	if err != nil {
		return err
	}
	if err := r.follow(e, q, sql, s); err != nil {
		return err
	}
	// That is how MySQL 5.7 logs that a restart has emptied such a table.
	if s.Empties && r.held(s.Targets[0].Table).Engine == "memory" {
		s.Kind = statement.Truncate
	}
	switch s.Kind {
	case statement.Begin:
		// Any other than a plain BEGIN is MySQL's XA START.
		r.txn.open = true
		r.txn.wanted = r.txn.wanted || !r.txn.skipped && r.reread.wants(r.txn.gtid, true)
	case statement.Rollback:
		r.spool.truncate(0) // DDL stands: MariaDB logs the DROP of a failed CREATE OR REPLACE this way
		r.txn.open = false
	case statement.Commit:
		r.txn.open = false
	case statement.Savepoint:
		if err := r.spool.setSavepoint(s.Name); err != nil {
			return err
		}
	case statement.RollbackTo:
		size, err := r.spool.savepoints.rollBack(s.Name)
		if err != nil && r.txn.wanted && r.spool.size() > 0 {
			return r.tolerate(err)
		}
		r.spool.truncate(size)
	case statement.XACommit:
		r.noteChange(statement.Table{}) // its rows may lie before what is read
		return r.settle(e, s.Name, true)
	case statement.XARollback:
		return r.settle(e, s.Name, false)
	case statement.DDL, statement.Truncate:
		r.txn.open = r.txn.open || s.Opens
		r.addStatement(s, sql, r.mode(q))
	case statement.Write:
		if err := r.tolerate(fault.Statement.Mark(r.refuseWrite(s))); err != nil {
			return err
		}
	case statement.Other:
	}
	if !r.txn.open {
		r.finish(e)
	}
	return nil
}

func (r *Reader) mode(q query) statement.Mode {
	mode, _ := q.session()
	mode.MariaDB = r.cfg.Dialect.MariaDB
	mode.Brackets = mode.Brackets && mode.MariaDB
	return mode
}

// classify converts before it tokenizes: in some character sets the second byte of a letter can be a backslash or a backtick.
func (r *Reader) classify(q query) (string, statement.Statement, error) {
	_, collation := q.session()
	sql, err := charset.Decode(cmp.Or(r.cfg.Dialect.Charsets[collation], "utf8mb4"), q.text)
	if err != nil {
		return "", statement.Statement{}, err
	}
	s := statement.Parse(sql, string(q.db), r.mode(q))
	if r.cfg.LowerCase == 1 { // the server's names are in lower case, however they were typed
		for i := range s.Targets {
			t := &s.Targets[i]
			for _, name := range []*string{&t.DB, &t.Name, &t.From.DB, &t.From.Name} {
				*name = strings.ToLower(*name)
			}
		}
	}
	return sql, s, nil
}

func (r *Reader) selected(t statement.Table) bool {
	if t.Name == "" {
		return t.DB != "" && r.cfg.Tables.MatchDB(t.DB)
	}
	return r.cfg.Tables.Match(t.DB, t.Name)
}

func (r *Reader) addStatement(s statement.Statement, sql string, mode statement.Mode) {
	if r.txn.partialAlter {
		return
	}
	op := row.DDL
	if s.Kind == statement.Truncate {
		op = row.Truncate
	}
	counts := map[statement.Table]uint64{}
	for _, t := range s.Targets {
		counts[t.Table]++
		if r.selected(t.Table) || r.selected(t.From) {
			r.spool.statements = append(r.spool.statements, Statement{Target: t, Op: op, SQL: sql, Mode: mode, N: counts[t.Table]})
		}
	}
}
