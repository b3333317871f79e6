package source

import (
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// evictStalled ends the earlier dumps with this server-id that wait to write, as one to a
// frozen or cut-off leader soon does. MariaDB starts no dump until those are gone, and
// its own eviction does not interrupt a write.
//
// The process list shows no server-ids, so each dump holds a lock that names its
// own. An account needs no privilege to see and end its own connections.
func (c *Conn) evictStalled(serverID uint32) error {
	lock := func(connection string) string { return fmt.Sprintf("CONCAT('binlogd %d ', %s)", serverID, connection) }
	stalled, err := c.Query("SELECT ID FROM information_schema.PROCESSLIST WHERE STATE = 'Writing to net' AND IS_USED_LOCK(" + lock("ID") +
		") = ID")
	if err != nil {
		return err
	}
	for _, row := range stalled {
		// A refusal is no reason to give up: that connection may have ended, or be about to.
		if _, err := c.Query("KILL CONNECTION " + row[0]); err != nil && code(err) == 0 {
			return err
		}
	}
	// Some versions refuse named locks in a Galera cluster.
	if _, err := c.Query("DO GET_LOCK(" + lock("CONNECTION_ID()") + ", 0)"); code(err) != mysql.ER_NOT_SUPPORTED_YET {
		return err
	}
	return nil
}
