package row

import (
	"errors"
	"fmt"
)

// ErrNoNames means that a table map was logged without its column names.
var ErrNoNames = errors.New("the binlog has no column names for it")

// wayOn is the remedy for a change that is already logged and will never decode.
const wayOn = "excluding the table gets past it"

// damaged describes bytes that no known server writes.
func damaged(what string) error {
	return fmt.Errorf("%s, so the binlog is damaged or from a server that binlogd does not know: check it with mysqlbinlog; %s", what, wayOn)
}

func (t *Table) fault(cause error) error {
	return fmt.Errorf("table %q: %w", t.DB+"."+t.Name, cause)
}

func (t *Table) columnFault(i int, cause error) error {
	return fmt.Errorf("table %q, column %q: %w", t.DB+"."+t.Name, t.plan[i].Name, cause)
}
