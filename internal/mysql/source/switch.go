package source

// When a server is switched to gtid_mode = ON, a position by file and offset goes on as it is until it has reached the
// server's last file. Every change of gtid_mode begins a new file, so that one has only transactions with GTIDs.

import (
	"context"
	"errors"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
)

// OffersGTIDs reports whether pos is by file and offset, and GTIDs can take their place now.
func (s Server) OffersGTIDs(pos position.Position) bool {
	if !pos.ByFile() || s.Flavour != gtid.File || s.LacksGTIDs() || !pos.CanBeRenamed() {
		return false
	}
	at, _ := pos.Done.Place()
	last, _ := s.Executed.Place()
	return at == last
}

// SwitchToGTIDs returns pos as a GTID set, and makes the connection use those. OffersGTIDs must hold,
// and the server must be shown to have the position's history.
func (c *Conn) SwitchToGTIDs(ctx context.Context, cfg config.Source, pos position.Position) (position.Position, error) {
	if err := c.Use(gtid.MySQL); err != nil {
		return pos, err
	}
	done, err := c.gtidsOf(ctx, cfg, pos.Done)
	return pos.Renamed(done), err
}

// gtidsOf returns the GTIDs of a set of the File flavour. The server must speak of GTIDs.
func (s Server) gtidsOf(ctx context.Context, cfg config.Source, files gtid.Set) (done gtid.Set, err error) {
	log, offset := files.Place()
	err = s.scanFile(ctx, cfg, log.String(), func(scanner *binlog.Scanner, _ time.Time, before gtid.Set) error {
		done = before.Union(s.Purged)
		if _, err := scanner.Seek(offset, &done, isEnd); err != nil {
			return fault.In(fault.Source, err)
		}
		if files.Contains(log.Transaction(offset)) {
			done.Add(scanner.Opened())
		}
		return nil
	})
	return done, err
}

func isEnd(err error) bool { return errors.Is(err, errEnd) }

// HasHistory reports whether the server is shown to have the history of pos, and can go on from it.
func (c *Conn) HasHistory(ctx context.Context, cfg config.Source, pos position.Position, prints binlog.Fingerprints) (bool, error) {
	if err := c.Use(pos.Flavour()); fault.Of(err).Halt {
		return false, nil // no position can name its files, so they are not those that were read
	} else if err != nil {
		return false, err
	}
	if err := c.findDeletions(&pos); err != nil {
		return false, err
	}
	if !c.fits(pos) {
		return false, nil
	}
	pos, err := c.fit(pos)
	if err == nil {
		_, err = c.Recognise(ctx, cfg, pos, prints)
	}
	if fault.Of(err).Halt {
		return false, nil
	}
	return err == nil, err
}

// Translate returns what pos covers in the connection's flavour. The server must have the position's history.
func (c *Conn) Translate(ctx context.Context, cfg config.Source, pos position.Position) (gtid.Set, error) {
	switch {
	case pos.ByFile() == (c.Flavour == gtid.File):
		return pos.Done, nil
	case pos.ByFile():
		done, err := c.gtidsOf(ctx, cfg, pos.Done)
		if errors.Is(err, errWrongMode) {
			return c.Purged, nil // it has not reached the transactions with GTIDs
		}
		return done, err
	}
	var done gtid.Set
	if pos.Place.Server == c.Identity {
		done = pos.Place.Before()
	}
	// After a crash, the place is behind the last transactions.
	for _, w := range pos.Witnesses {
		if log, err := gtid.ParseLogFile(w.At.File); err == nil && w.At.Server == c.Identity {
			done.Add(log.Transaction(w.At.Offset))
		}
	}
	return done, nil
}
