package binlog

import (
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/mysql/statement"
)

// refuseWrite never quotes the statement, which holds row data.
// It passes over a tool's bookkeeping, unless a pattern asks for that table by name.
func (r *Reader) refuseWrite(s statement.Statement) error {
	const unlogged = "was logged as a statement, so its rows are not in the binlog; make sure that every session has binlog_format = ROW"
	if !r.txn.wanted {
		return nil
	}
	if len(s.Targets) == 0 {
		return errors.New("a stored function's change " + unlogged)
	}
	for _, t := range s.Targets {
		selected := r.selected(t.Table)
		if !selected && r.cfg.Cascades {
			r.spool.addOpaque(t.Table)
		}
		switch {
		case selected && r.held(t.Table).VersionedByTransaction():
			return fmt.Errorf("table %s.%s is system-versioned by transaction id, so MariaDB logs its changes as statements in any "+
				"binlog_format; version it by TIMESTAMP(6) columns, or list it in tables.exclude", t.DB, t.Name)
		case selected && s.Bookkeeping == statement.NotBookkeeping:
			return fmt.Errorf("a change to %s.%s %s", t.DB, t.Name, unlogged)
		case selected && (s.Bookkeeping == statement.LikeBookkeeping || r.cfg.Tables.Names(t.DB, t.Name)):
			return fmt.Errorf("a change to %s.%s %s, "+
				"or list the table in tables.exclude if it belongs to a tool such as pt-table-checksum", t.DB, t.Name, unlogged)
		case s.Bookkeeping == statement.NotBookkeeping && (filter.Filter{}).Match(t.DB, t.Name):
			r.txn.unlogged = t.Table
		}
	}
	return nil
}
