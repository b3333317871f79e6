package source

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
)

// Before returns the position just before the first transaction that committed
// at a time or later. It reads the binlog over connections of its own. Its
// error is marked with a component unless the time itself is at fault.
func (c *Conn) Before(ctx context.Context, cfg config.Source, at time.Time) (gtid.Set, error) {
	if at.After(time.Now()) {
		return gtid.Set{}, fmt.Errorf("%s is in the future; check its zone, or use latest", at.Format(time.RFC3339))
	}
	if c.MariaDB || !c.AtLeast(8, 0) {
		at = at.Truncate(time.Second) // it logs no fractions
	}
	files, err := c.Files()
	if err != nil {
		return gtid.Set{}, err
	}
	// Find the last file that is surely older. Its time is rounded down.
	first, last := 0, len(files)-1
	for first < last {
		middle := (first + last + 1) / 2
		err := c.scanFile(ctx, cfg, files[middle].Name, func(_ *binlog.Scanner, created time.Time, _ gtid.Set) error {
			if created.Add(time.Second).After(at) {
				last = middle - 1
			} else {
				first = middle
			}
			return nil
		})
		if err != nil {
			return gtid.Set{}, err
		}
	}
	var done gtid.Set
	err = c.scanFile(ctx, cfg, files[first].Name, func(scanner *binlog.Scanner, created time.Time, before gtid.Set) error {
		if since := created.Add(time.Second); since.After(at) && c.hasPurgedAny() {
			return fmt.Errorf("source %s has no binlog from before %s; give a later time, or earliest", c.Addr, since.UTC().Format(time.RFC3339))
		}
		// On MySQL a file's head lacks what a restored dump has declared as purged.
		for done = before.Union(c.Purged); !done.Covers(c.Executed); {
			g, committed, err := scanner.Transaction()
			switch {
			case errors.Is(err, errEnd):
				if c.Flavour == gtid.File {
					done = done.Union(c.Executed)
				}
				return nil
			case err != nil:
				return fault.In(fault.Source, err)
			case !committed.Before(at):
				if c.Flavour == gtid.File {
					done = g.Before()
				}
				return nil
			}
			done.Add(g)
		}
		return nil
	})
	return done, err
}

// hasPurgedAny reports whether the server may have logged transactions before its oldest file.
func (s Server) hasPurgedAny() bool {
	if s.Flavour == gtid.File {
		oldest, _ := s.Purged.Place()
		return oldest.Number > 1
	}
	return !s.Purged.IsEmpty()
}

// scanFile calls read with the binlog from the start of a file to its present end.
func (s Server) scanFile(ctx context.Context, cfg config.Source, file string, read func(*binlog.Scanner, time.Time, gtid.Set) error) error {
	conn, err := s.Redial(ctx, cfg)
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := conn.requestFile(file, fileStart); err != nil {
		return conn.dumpError(err)
	}
	scanner := binlog.NewScanner(conn.newDump(), conn.Flavour)
	created, before, err := scanner.File()
	if err != nil {
		return fault.In(fault.Source, err)
	}
	return read(scanner, created, before)
}

// Redial opens another connection to the same server, in the same flavour. Behind a load balancer that can take several attempts.
func (s Server) Redial(ctx context.Context, cfg config.Source) (*Conn, error) {
	const attempts = 8
	for range attempts {
		conn, err := Dial(ctx, cfg, s.Addr)
		if err != nil {
			return nil, err
		}
		if !conn.Is(s) {
			conn.Close()
			continue
		}
		if err := conn.Use(s.Flavour); err != nil {
			conn.Close()
			return nil, err
		}
		return conn, nil
	}
	return nil, fault.In(fault.Source, fmt.Errorf("%s leads to several servers; put each one's own address in source.url", s.Addr))
}
