package row

import (
	"errors"
	"fmt"
)

// ErrNoNames means that a table map was logged without its column names.
var ErrNoNames = errors.New("the binlog has no column names for it")

// ErrNoScale means that a column's definition lacks the scale that MariaDB's old format of times needs.
var ErrNoScale = errors.New("it keeps times in the format from before MySQL 5.6, whose size the binlog does not give")

// ErrInexactLabel means that a row uses a label which the table's definition does not give for certain.
var ErrInexactLabel = errors.New("the server has not shown all of its labels")

// excludeRemedy is the remedy for a change that is already logged and will never decode.
const excludeRemedy = "excluding the table gets past it"

// damaged describes bytes that no known server writes.
func damaged(what string) error {
	return fmt.Errorf("%s, so the binlog is damaged or from a server that binlogd does not know: check it with mysqlbinlog; %s",
		what, excludeRemedy)
}

func noNamesError(db, table string) error {
	return tableError(db, table, fmt.Errorf("%w, because binlog_row_metadata was not FULL when this change was logged: "+
		"run SET GLOBAL binlog_row_metadata = 'FULL' and keep it in the server's settings; %s", ErrNoNames, excludeRemedy))
}

func tableError(db, table string, cause error) error {
	return fmt.Errorf("table %q: %w", db+"."+table, cause)
}

func columnError(db, table, column string, cause error) error {
	return fmt.Errorf("table %q, column %q: %w", db+"."+table, column, cause)
}

func (t *Table) tableError(cause error) error { return tableError(t.DB, t.Name, cause) }

func (t *Table) columnError(i int, cause error) error {
	return columnError(t.DB, t.Name, t.fields[i].Name, cause)
}
