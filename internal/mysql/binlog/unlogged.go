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
	const remedy = "so its rows are not in the binlog; make sure that every session has binlog_format = ROW"
	if !r.txn.wanted {
		return nil
	}
	if len(s.Targets) == 0 {
		return errors.New("a stored function's change was logged as a statement, " + remedy)
	}
	for _, t := range s.Targets {
		selected := r.selected(t.Table)
		switch {
		case selected && s.Bookkeeping == statement.NotBookkeeping:
			return fmt.Errorf("a change to %s.%s was logged as a statement, %s", t.DB, t.Name, remedy)
		case selected && (s.Bookkeeping == statement.LikeBookkeeping || r.cfg.Tables.Names(t.DB, t.Name)):
			return fmt.Errorf("a change to %s.%s was logged as a statement, %s, "+
				"or list the table in tables.exclude if it belongs to a tool such as pt-table-checksum", t.DB, t.Name, remedy)
		case s.Bookkeeping == statement.NotBookkeeping && (filter.Filter{}).Match(t.DB, t.Name):
			r.txn.unlogged = t.Table
		}
	}
	return nil
}
