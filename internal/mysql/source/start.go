package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
)

// Start is where a person has asked to read from.
type Start struct {
	Done gtid.Set
	// Place ties Done to this server's binlog. It is zero if GTIDs say all.
	Place position.Place
	// Note says how Done differs from what was asked for, if it does.
	Note string
}

// Find turns "latest", "earliest", a GTID set, a file and offset or a time in RFC 3339 into a position that the
// server can continue from. Its error is marked with a component unless the text itself is at fault.
func (c *Conn) Find(ctx context.Context, cfg config.Source, text string) (Start, error) {
	if gtid.IsPlace(text) {
		return c.findPlace(ctx, cfg, text)
	}
	if _, err := gtid.Parse(text); err == nil && !c.LacksGTIDs() {
		if err := c.Use(gtid.MySQL); err != nil {
			return Start{}, err
		}
	}
	var done gtid.Set
	var err error
	if at, notTime := time.Parse(time.RFC3339, text); notTime == nil {
		done, err = c.Before(ctx, cfg, at)
	} else {
		done, err = c.Resolve(text)
	}
	switch {
	case err != nil:
		return Start{}, err
	case c.Flavour == gtid.MySQL && text == config.StartEarliest:
		return Start{Done: done, Note: c.noteOnAnonymous(ctx, cfg)}, nil
	case c.Flavour != gtid.File:
		return Start{Done: done}, nil
	}
	log, offset := done.Place()
	created, err := c.created(ctx, cfg, log.String())
	return Start{Done: done, Place: position.Place{Server: c.Identity, File: log.String(), Created: created, Offset: offset}}, err
}

// CheckStart returns why a first run could not start on the server from cfg.Start.
func (s Server) CheckStart(ctx context.Context, cfg config.Source, contact *position.Contact) error {
	conn, err := s.Redial(ctx, cfg)
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.FindStart(ctx, cfg, contact)
	return err
}

// FindStart is Find for source.start, where a fault of the text is a halt. contact may be nil.
func (c *Conn) FindStart(ctx context.Context, cfg config.Source, contact *position.Contact) (Start, error) {
	if cfg.Start == config.StartLatest && contact.Holds(cfg.Hosts, c.Identity) {
		return c.findContact(ctx, cfg, *contact)
	}
	start, err := c.Find(ctx, cfg, cfg.Start)
	if err != nil && fault.Of(err).Component == "" {
		err = fault.Local(fault.Halt(fault.Source, "source.start: %w", err))
	}
	return start, err
}

// noteOnAnonymous says so if the binlog begins with transactions that have no GTIDs.
func (c *Conn) noteOnAnonymous(ctx context.Context, cfg config.Source) string {
	files, err := c.Files()
	if err != nil {
		return "" // the dump will fail too
	}
	err = c.scanFile(ctx, cfg, files[0].Name, func(scanner *binlog.Scanner, _ time.Time, _ gtid.Set) error {
		_, _, err := scanner.Transaction()
		return err
	})
	if !errors.Is(err, errWrongMode) {
		return ""
	}
	return "the oldest transactions were logged without GTIDs, and are left out. " +
		"To have them too, give earliest while gtid_mode is ON_PERMISSIVE"
}

// findPlace reads a file up to an offset, to check that and to learn the GTIDs before it.
func (c *Conn) findPlace(ctx context.Context, cfg config.Source, text string) (Start, error) {
	if len(cfg.Hosts) > 1 {
		return Start{}, fmt.Errorf("%s means something on one server only, and source.url lists several; "+
			"name that one alone there, or with `binlogd position set --server`", text)
	}
	wanted, err := gtid.Parse(text)
	if err != nil {
		return Start{}, err
	}
	if err := c.checkPlace(wanted); err != nil {
		return Start{}, err
	}
	log, offset := wanted.Place()
	var start Start
	err = c.scanFile(ctx, cfg, log.String(), func(scanner *binlog.Scanner, created time.Time, done gtid.Set) error {
		done = done.Union(c.Purged)
		boundary, err := scanner.Seek(offset, &done, isEnd)
		if errors.Is(err, binlog.ErrNoBoundary) {
			return fmt.Errorf("no event of source %s begins or ends at %s, so that may be another server's offset; "+
				"the last transaction before it is at %s:%d. Give that, or a time", c.Addr, wanted, log, boundary)
		} else if err != nil {
			return fault.In(fault.Source, err)
		}
		start.Done = done
		if c.Flavour == gtid.File {
			start.Done = log.Before(boundary)
		}
		if !c.MariaDB {
			start.Place = position.Place{Server: c.Identity, File: log.String(), Created: uint32(created.Unix()), Offset: boundary}
		}
		if boundary != offset {
			start.Note = fmt.Sprintf("%s is inside a transaction, so reading starts where that begins, at %s:%d. "+
				"Its changes before the offset are repeated", wanted, log, boundary)
		} else if wanted.Contains(log.Transaction(offset)) && c.Flavour == gtid.File {
			start.Done = wanted
		}
		return nil
	})
	return start, err
}

// checkPlace refuses a place that lies outside the server's binlog.
func (c *Conn) checkPlace(place gtid.Set) error {
	files, err := c.Files()
	if err != nil {
		return err
	}
	log, offset := place.Place()
	first, last := files[0], files[len(files)-1]
	i := slices.IndexFunc(files, func(f File) bool { return f.Name == log.String() })
	switch {
	case i < 0 && precedes(log.String(), first.Name):
		return fmt.Errorf("source %s has purged %s; its binlog begins with %s. Give earliest, "+
			"and reload consumers' copies of the data with `binlogd snapshot`", c.Addr, log, first.Name)
	case i < 0:
		return fmt.Errorf("source %s has no file %s; its binlog is %s to %s. If the place is another server's, give a time instead",
			c.Addr, log, first.Name, last.Name)
	case offset > files[i].Size:
		return fmt.Errorf("%s is beyond the end of that file, which has %d bytes on source %s. "+
			"If the place is another server's, give a time instead", place, files[i].Size, c.Addr)
	}
	return nil
}
