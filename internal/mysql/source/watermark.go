package source

import (
	"fmt"
	"slices"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// A commit reaches the binlog first and becomes visible to SELECT afterwards,
// under semi-synchronous replication much later. So a snapshot needs two tests:
// that a SELECT will see what was published, and that what it saw has been.

// Watermark covers all that a SELECT before it can have seen.
type Watermark struct {
	executed gtid.Set
	// owned may be visible already. It may also never be logged, and then end stands in for it.
	owned gtid.Set
	end   File
	// byFile means that end alone says it.
	byFile bool
}

// Watermark returns the server's present one.
func (c *Conn) Watermark() (w Watermark, err error) {
	if c.Flavour != gtid.File {
		return c.gtidWatermark()
	}
	end, err := c.binlogEnd()
	return Watermark{end: end, byFile: true}, err
}

func (c *Conn) gtidWatermark() (w Watermark, err error) {
	query := "SELECT @@GLOBAL.gtid_owned, @@GLOBAL.gtid_executed"
	if c.MariaDB {
		query = "SELECT '', @@GLOBAL.gtid_binlog_pos"
	}
	rows, err := c.Query(query)
	if err != nil {
		return w, err
	}
	w.executed, err = gtid.Parse(rows[0][1])
	if err != nil {
		return w, err
	}
	w.owned, err = gtid.Parse(ownerPattern.ReplaceAllString(rows[0][0], ""))
	if err == nil && !w.owned.IsEmpty() {
		w.end, err = c.binlogEnd()
	}
	return w, err
}

// Reached reports whether a reader of this server's binlog, with seen behind it and now at place, is past w.
func (w Watermark) Reached(seen gtid.Set, place position.Place) bool {
	if w.byFile {
		return File{place.File, place.Offset}.reaches(w.end)
	}
	return seen.Covers(w.executed) && (seen.Covers(w.owned) || File{place.File, place.Offset}.reaches(w.end))
}

func (f File) reaches(end File) bool {
	return precedes(end.Name, f.Name) || f.Name == end.Name && f.Size >= end.Size
}

func (c *Conn) binlogEnd() (File, error) {
	status, err := c.show("BINARY LOG STATUS", "MASTER STATUS")
	if err != nil {
		return File{}, err
	}
	if len(status) == 0 {
		return File{}, fmt.Errorf("source %s has no binlog", c.Addr)
	}
	return File{Name: status[0]["file"], Size: number(status[0]["position"])}, nil
}

// Visibility returns a test of whether SELECT sees the published transactions
// yet. xids are the latest XA transactions among them. later counts the transactions that are known to follow them in the binlog.
func (c *Conn) Visibility(published gtid.Set, xids []string, later func() uint64) (func() (bool, error), error) {
	if c.Flavour == gtid.File {
		return func() (bool, error) { return c.committedAllBut(later()) }, nil
	}
	if !c.MariaDB {
		return func() (bool, error) {
			w, err := c.Watermark()
			return w.executed.Covers(published), err
		}, nil
	}
	// MariaDB has no set of what is visible, only a place in the binlog, and that ignores XA COMMIT.
	end, err := c.binlogEnd()
	return func() (bool, error) {
		rows, err := c.Query("SHOW STATUS LIKE 'Binlog\\_snapshot\\_%'")
		if err != nil || len(rows) != 2 || !(File{rows[0][1], number(rows[1][1])}).reaches(end) {
			return false, err
		}
		if len(xids) == 0 {
			return true, nil
		}
		prepared, err := c.preparedXA()
		return !slices.ContainsFunc(prepared, func(xid string) bool { return slices.Contains(xids, xid) }), err
	}, err
}

// committedAllBut reports whether SELECT sees every transaction that is followed by n others in the binlog.
//
// MySQL counts a transaction as ongoing from before it is logged until after it is visible, and makes transactions
// visible in the binlog's order. So while one is not visible, it and the n that follow it are all ongoing.
func (c *Conn) committedAllBut(n uint64) (bool, error) {
	if c.Variables["binlog_order_commits"] != "ON" {
		n = 0
	}
	rows, err := c.Query("SHOW GLOBAL STATUS LIKE 'Ongoing\\_anonymous\\_transaction\\_count'")
	if err != nil {
		return false, err
	}
	if len(rows) == 0 {
		return false, fmt.Errorf("source %s does not show Ongoing_anonymous_transaction_count; snapshots need that, or gtid_mode = ON", c.Addr)
	}
	// On the way to gtid_mode = ON, some transactions have GTIDs.
	w, err := c.gtidWatermark()
	return number(rows[0][1])+w.owned.Count() <= n, err
}

// Settled returns a test of whether the XA transactions that are prepared now have all ended since. It serves
// for commits that were published under ids no longer known. MySQL needs none, as Visibility covers them.
func (c *Conn) Settled() (func() (bool, error), error) {
	if !c.MariaDB {
		return func() (bool, error) { return true, nil }, nil
	}
	open, err := c.preparedXA()
	return func() (bool, error) {
		prepared, err := c.preparedXA()
		open = slices.DeleteFunc(open, func(xid string) bool { return !slices.Contains(prepared, xid) })
		return len(open) == 0, err
	}, err
}

// preparedXA spells ids as the binlog does. A transaction is listed until its commit is visible.
func (c *Conn) preparedXA() (xids []string, err error) {
	rows, err := c.Query("XA RECOVER")
	for _, row := range rows {
		format, split, data := row[0], min(number(row[1]), uint64(len(row[3]))), row[3]
		xids = append(xids, fmt.Sprintf("x'%x',x'%x',%s", data[:split], data[split:], format))
	}
	return xids, err
}
