package binlog

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/charset"
	"github.com/binlogd/binlogd/internal/mysql/row"
	"github.com/binlogd/binlogd/internal/mysql/schema"
	"github.com/binlogd/binlogd/internal/mysql/statement"
)

// A Follower is told of every statement that may be DDL, and of the end of every transaction. That includes those on
// unselected tables, and those that are read again.
type Follower interface {
	Follow(g gtid.GTID, sql string, in schema.Session) error
	Pass(g gtid.GTID)
}

// A Definer supplies what a table map lacks. It is asked again after any DDL, and for each new opening.
// An error without marks is a halt on the transaction.
type Definer interface {
	Define(g gtid.GTID, m *row.TableMap, opening Opening) (row.Definition, error)
	// Complete is Define for a map with full metadata, by which the table would be own.
	Complete(g gtid.GTID, m *row.TableMap, opening Opening, own *row.Table) (row.Definition, error)
	// Held returns what is known of a table, or nil.
	Held(name schema.Name) *schema.Table
	// IsParent reports whether foreign keys lead from a table to a selected one.
	IsParent(g gtid.GTID, name schema.Name) (bool, error)
}

// Opening tells apart the times that the server has opened a table. Rows under one opening have one definition.
type Opening struct {
	// file counts the files that have been read, since a server that restarts uses its ids again.
	file uint64
	id   uint64
}

// follow passes on a statement that is neither a transaction's frame nor half of an ALTER.
func (r *Reader) follow(e event, q query, sql string, s statement.Statement) error {
	if s.Kind == statement.Truncate {
		r.noteChange(s.Targets[0].Table)
	}
	if r.txn.changed != nil {
		for _, t := range s.Changed() {
			r.txn.changed[t] = true
		}
	}
	mayBeDDL := s.Kind == statement.DDL || s.Kind == statement.Write || s.Kind == statement.Other
	if r.cfg.Follower == nil || !mayBeDDL || r.txn.partialAlter {
		return nil
	}
	r.tables.statements++
	r.fingerprint.public = nil // the statement may change which tables are
	in := q.schemaSession(e, r.cfg.Schema)
	// That flag is also on a client's own text: in a routine that has used a temporary table, and where OR REPLACE drops a table.
	replaces := len(s.Targets) > 0 && s.Targets[0].Replaces
	likeTemporary := in.ThreadSpecific && (charset.WrittenByServer([]byte(sql)) || !replaces && strings.Contains(sql, "\n) ENGINE="))
	in.Filled = in.Filled || likeTemporary || r.txn.open || s.Opens
	return r.cfg.Follower.Follow(r.txn.gtid, sql, in)
}

// held returns what is known of a table, which may be nothing.
func (r *Reader) held(name schema.Name) *schema.Table {
	if r.cfg.Definer == nil {
		return &schema.Table{}
	}
	return cmp.Or(r.cfg.Definer.Held(name), &schema.Table{})
}

// table returns the table for the rows that follow a map in the present transaction.
func (r *Reader) table(c *tableCache, tableMap []byte, id uint64) (*compiled, error) {
	now := r.validity(id)
	t := c.known[string(tableMap)]
	if t != nil && t.yearLacksSign == c.dialect.YearLacksSign && (t.definition == "" && !t.incomplete || t.validity == now) {
		return t, nil
	}
	t, lack := c.compile(tableMap, "", c.dialect.YearLacksSign)
	undefined := errors.Is(lack, row.ErrNoNames) || errors.Is(lack, row.ErrNoScale)
	if r.cfg.Definer == nil || !undefined && (lack != nil || !t.incomplete) {
		return t, lack
	}
	m, err := row.ParseTableMap(tableMap, c.dialect)
	if err != nil {
		return nil, err
	}
	var def row.Definition
	if undefined {
		def, err = r.cfg.Definer.Define(r.txn.gtid, m, now.opening)
	} else {
		def, err = r.cfg.Definer.Complete(r.txn.gtid, m, now.opening, t.table)
	}
	if errors.Is(err, ErrNoDefinitions) && errors.Is(lack, row.ErrNoScale) {
		return nil, lack
	} else if err != nil {
		return nil, err
	}
	definition, err := json.Marshal(def)
	if err != nil {
		return nil, fmt.Errorf("encode a definition: %w", err)
	}
	t, err = c.compile(tableMap, string(definition), c.dialect.YearLacksSign)
	if err != nil {
		return nil, err
	}
	t.validity = now
	return t, nil
}

func (r *Reader) validity(id uint64) validity {
	return validity{opening: Opening{file: r.tables.files, id: id}, statements: r.tables.statements}
}

// parent compiles an unselected table if its changes can cascade to a selected one. That it cannot be read is no halt.
func (r *Reader) parent(unselected *compiled, tableMap []byte, id uint64) (*compiled, error) {
	now := r.validity(id)
	if unselected.parentChecked == now && !unselected.isParent {
		return unselected, nil
	}
	db, table, err := row.TableName(tableMap)
	if err != nil {
		return nil, err
	}
	if unselected.parentChecked != now {
		unselected.isParent, err = r.cfg.Definer.IsParent(r.txn.gtid, schema.Name{DB: string(db), Name: string(table)})
		unselected.parentChecked = now
	}
	if err != nil || !unselected.isParent {
		return unselected, err
	}
	r.parents.dialect, r.parents.native = r.tables.dialect, r.tables.native
	t, err := r.table(&r.parents, tableMap, id)
	if err != nil && fault.Of(err).Component == "" {
		r.spool.addOpaque(schema.Name{DB: string(db), Name: string(table)})
		return unselected, nil
	}
	return t, err
}

// ErrNoDefinitions is wrapped by a Definer that has none at all.
var ErrNoDefinitions = errors.New("binlogd does not follow the tables' definitions")

// validity is how long a Definer's answer holds.
type validity struct {
	opening    Opening
	statements uint64
}

// bind reads a table map under a definition in JSON, or under its own if that is empty. It returns nil for a sequence.
func bind(tableMap []byte, definition string, d row.Dialect) (*row.Table, error) {
	if definition == "" {
		return row.ParseTable(tableMap, d)
	}
	var def row.Definition
	if err := json.Unmarshal([]byte(definition), &def); err != nil {
		return nil, fmt.Errorf("decode a definition: %w", err)
	}
	m, err := row.ParseTableMap(tableMap, d)
	if err != nil || def.Sequence {
		return nil, err
	}
	return m.Bind(def)
}
