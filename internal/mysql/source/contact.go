package source

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// ConnectFirst is Connect for an environment without a position. It returns a contact if any host let it log in, even
// with an error.
func ConnectFirst(ctx context.Context, cfg config.Source) (*Conn, *position.Contact, error) {
	attempts := tryAll(ctx, cfg, nil)
	best, err := choose(attempts, nil)
	reached := best
	for _, a := range attempts {
		if best == nil && a.conn != nil && (reached == nil || a.conn.isBetterThan(reached.Server)) {
			reached = a.conn
		}
	}
	var contact *position.Contact
	if reached != nil {
		contact = reached.contact()
	}
	closeOthers(attempts, best)
	return best, contact, err
}

func (c *Conn) contact() *position.Contact {
	now := time.Now()
	skew, _ := c.Skew() // if the server does not say, this host's clock is the best guess
	contact := &position.Contact{Time: now.Add(skew).UTC(), Addr: c.Addr, Server: c.Identity, NoBinlog: c.Variables["log_bin"] != "ON"}
	// Any account may read GTIDs, but a file and offset take a grant.
	if !contact.NoBinlog && (c.Flavour != gtid.File || !c.Executed.IsEmpty()) {
		contact.End = new(c.history().String())
	}
	return contact
}

// findContact finds the moment of a contact. It goes by the time if the contact's End is of no use on this server.
func (c *Conn) findContact(ctx context.Context, cfg config.Source, contact position.Contact) (Start, error) {
	if contact.End != nil && contact.Server == c.Identity {
		start, found, err := c.findEnd(ctx, cfg, contact)
		if found || err != nil {
			return start, err
		}
	}
	at := contact.Time
	if now := time.Now(); at.After(now) {
		at = now
	}
	start, err := c.Find(ctx, cfg, at.Format(time.RFC3339Nano))
	switch {
	case err == nil, fault.Of(err).Component != "":
		return start, err
	case contact.NoBinlog: // so the binlog is younger than the contact
		return c.Find(ctx, cfg, config.StartEarliest)
	}
	return start, fault.Halt(fault.Source, "source %s has purged its binlog since binlogd first reached it at %s, and changes may be lost. "+
		"Go on with `binlogd position set earliest`, and run `binlogd snapshot` if consumers need the rows",
		c.Addr, contact.Time.Format(time.RFC3339))
}

func (c *Conn) findEnd(ctx context.Context, cfg config.Source, contact position.Contact) (start Start, found bool, err error) {
	end := *contact.End
	if end == c.history().String() {
		end = config.StartLatest // which spares a scan of the file
	}
	cfg.Hosts = []string{c.Addr}
	start, err = c.Find(ctx, cfg, end)
	if fault.Of(err).Component != "" {
		return start, false, err
	}
	// After a reset, a younger file has the same name.
	reset := int64(start.Place.Created) > contact.Time.Unix()
	return start, err == nil && !reset, nil
}
