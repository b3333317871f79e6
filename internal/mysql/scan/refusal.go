package scan

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// refusal is why a table cannot be read.
type refusal string

func (r refusal) Error() string { return string(r) }

// ErrGone is the refusal of a table that does not exist.
const ErrGone = refusal("it was dropped or renamed")

// Refuse formats a reason to give up on a table, which a second try would not change.
func Refuse(format string, args ...any) error { return refusal(fmt.Sprintf(format, args...)) }

// IsRefusal reports whether err is a reason to give up on a table.
func IsRefusal(err error) bool {
	_, ok := errors.AsType[refusal](err)
	return ok
}

// classify turns a server's error into a refusal if a second try would only repeat it.
func classify(err error) error {
	const connectionKilled = 1927 // MariaDB
	answer, ok := errors.AsType[*mysql.MyError](err)
	if !ok {
		return err
	}
	switch answer.Code {
	case mysql.ER_LOCK_WAIT_TIMEOUT, mysql.ER_LOCK_DEADLOCK, mysql.ER_QUERY_INTERRUPTED, mysql.ER_SERVER_SHUTDOWN,
		mysql.ER_TABLE_DEF_CHANGED, mysql.ER_USER_LIMIT_REACHED, connectionKilled:
		return err
	case mysql.ER_TABLEACCESS_DENIED_ERROR, mysql.ER_COLUMNACCESS_DENIED_ERROR, mysql.ER_DBACCESS_DENIED_ERROR:
		return Refuse("the account may not read all of it; grant the account SELECT on it")
	case mysql.ER_NO_SUCH_TABLE, mysql.ER_BAD_DB_ERROR:
		return ErrGone
	}
	// The server's text may quote a key.
	return Refuse("the source refused to read it, with error %d (SQLSTATE %s)", answer.Code, answer.State)
}
