package binlog

import (
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/statement"
)

// refuseWrite never quotes the statement, which holds row data.
func (r *Reader) refuseWrite(s statement.Statement) error {
	const remedy = "so its rows are not in the binlog; make sure that every session has binlog_format = ROW"
	if !r.txn.wanted {
		return nil
	}
	if len(s.Targets) == 0 {
		return errors.New("a stored function's change was logged as a statement, " + remedy)
	}
	for _, t := range s.Targets {
		if r.selected(t.Table) {
			return fmt.Errorf("a change to %s.%s was logged as a statement, %s", t.DB, t.Name, remedy)
		}
		if (filter.Filter{}).Match(t.DB, t.Name) {
			r.txn.unlogged = t.Table
		}
	}
	return nil
}
