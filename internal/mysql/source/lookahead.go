package source

import (
	"context"
	"errors"
	"fmt"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
)

// ErrUnreadable means that LookAhead has met an event that it cannot read.
var ErrUnreadable = errors.New("the binlog further on cannot be read for DDL")

// LookAhead gives the reader's Follower the statements from its Start to the binlog's present end, over a connection
// of its own. It asks enough after each transaction.
func (s Server) LookAhead(ctx context.Context, cfg config.Source, reader binlog.Config, enough func() bool) error {
	reader.OnlyStatements = true
	return s.ReadAhead(ctx, cfg, reader, func(*binlog.Step) bool { return enough() })
}

// ReadAhead reads from the reader's Start to the binlog's present end, over a connection of its own. It gives enough
// each step, and a zero one before the first.
func (s Server) ReadAhead(ctx context.Context, cfg config.Source, reader binlog.Config, enough func(*binlog.Step) bool) error {
	conn, err := s.Redial(ctx, cfg)
	if err != nil {
		return err
	}
	defer conn.Close()
	if s.Flavour != gtid.File && reader.Start.Done.Covers(conn.Logged) {
		return nil // which spares the server a scan of its last file
	}
	if err := conn.requestAfter(s.dumpFrom(reader.Start)); err != nil {
		return conn.dumpError(err)
	}
	r := binlog.NewReader(conn.newDump(), reader)
	defer r.Close()
	for step := new(binlog.Step); !enough(step); {
		step, err = r.Next()
		switch {
		case errors.Is(err, errEnd):
			return nil
		case fault.Of(err).Component == fault.Decode:
			// The run has yet to get there, so the way past that event is no way past this halt.
			return fmt.Errorf("%w: %s", ErrUnreadable, errors.Unwrap(fault.Of(err).Err).Error())
		case err != nil:
			return fmt.Errorf("look ahead for DDL: %w", err)
		}
	}
	return nil
}

// requestAfter asks for the binlog after the transactions in from, up to its present end.
func (c *Conn) requestAfter(from gtid.Set) error {
	start := position.Place{Offset: fileStart}
	if c.Flavour == gtid.File {
		start = dumpStart(from)
	}
	if c.MariaDB {
		c.socket.grace = scanTime(c.files)
	}
	if _, err := c.Query(c.dumpSettings(from, false)); err != nil {
		return err
	}
	return c.requestDump(anonymous, from, start)
}

// End returns what the server has logged by now.
func (c *Conn) End() (gtid.Set, error) {
	w, err := c.Watermark()
	if err != nil || !w.byFile {
		return w.executed, err
	}
	file, err := gtid.ParseLogFile(w.end.Name)
	return file.Before(w.end.Size), err
}
