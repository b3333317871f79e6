package source

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// Resolve turns "latest", "earliest" or a GTID set into a position that the server can continue from.
func (s Server) Resolve(start string) (gtid.Set, error) {
	switch start {
	case config.StartLatest:
		return s.history(), nil
	case config.StartEarliest:
		return s.Purged.Clone(), nil
	}
	set, err := gtid.Parse(start)
	if err != nil {
		return set, err
	}
	if s.Flavour == gtid.File {
		return set, fmt.Errorf("source %s is read without GTIDs; give a file and offset such as %s", s.Addr, s.Executed)
	}
	if unknown := set.Minus(s.Logged).Minus(s.Purged); !unknown.IsEmpty() {
		return set, fmt.Errorf("source %s has not run %s; it is at %s", s.Addr, unknown.Brief(), s.Executed.Brief())
	}
	if lost := s.Purged.Minus(set); !lost.IsEmpty() {
		return set, fmt.Errorf("source %s has purged %s; the earliest position is %s", s.Addr, lost.Brief(), s.Purged.Brief())
	}
	return set, nil
}

// history returns all that the server has committed, with the MariaDB domains that only its older files still name.
func (s Server) history() gtid.Set {
	all := s.Executed.Union(s.Purged)
	if s.MariaDB {
		for _, domain := range s.Executed.Origins() {
			all.Add(s.Executed.Last(domain)) // a domain that has begun again can be below its old number
		}
	}
	return all
}

// Supersedes reports whether s has taken over from old, and gone on without
// transactions of old's that are published. Staying on old would be silent for ever.
func (s Server) Supersedes(old Server, pos *position.Position) bool {
	if pos != nil && pos.ByFile() {
		// Offsets cannot be compared, so it goes by their roles, once all of old is read.
		return old.ReadOnly && !old.Replicates && !s.ReadOnly && pos.Done.Covers(old.Executed) && errors.Is(s.Continues(pos), errOtherServer)
	}
	return old.ReadOnly && !s.ReadOnly && s.AheadOf(old) && errors.Is(s.Continues(pos), errLacks)
}

// stragglerWait is how long Connect waits for other hosts once it has a usable one.
const stragglerWait = 100 * time.Millisecond

type attempt struct {
	order  int
	conn   *Conn // nil if the host was not reached
	err    error
	cancel context.CancelFunc
}

// Connect dials all hosts and keeps the most advanced of those that can continue from pos.
func Connect(ctx context.Context, cfg config.Source, pos *position.Position) (*Conn, error) {
	attempts := tryAll(ctx, cfg, pos)
	best, err := choose(attempts, pos)
	closeOthers(attempts, best)
	return best, err
}

// closeOthers ends all attempts but that of best, which may be nil.
func closeOthers(attempts []attempt, best *Conn) {
	for _, a := range attempts {
		if a.conn != nil && a.conn == best {
			release := best.release
			best.release = func() bool { defer a.cancel(); return release() }
			continue
		}
		if a.conn != nil {
			a.conn.Close()
		}
		a.cancel()
	}
}

func tryAll(ctx context.Context, cfg config.Source, pos *position.Position) []attempt {
	attempts := make([]attempt, len(cfg.Hosts))
	results := make(chan attempt)
	for i, addr := range cfg.Hosts {
		ctx, cancel := context.WithCancel(ctx)
		attempts[i].cancel = cancel
		go func() {
			conn, err := Dial(ctx, cfg, addr)
			if err == nil {
				err = conn.usableFrom(pos)
			}
			results <- attempt{order: i, conn: conn, err: err, cancel: cancel}
		}()
	}
	var giveUp <-chan time.Time
	for pending := len(attempts); pending > 0; {
		select {
		case a := <-results:
			pending--
			if errors.Is(attempts[a.order].err, context.Canceled) {
				a.err = context.Canceled
			}
			attempts[a.order] = a
			if a.err == nil && giveUp == nil {
				giveUp = time.After(stragglerWait)
			}
		case <-giveUp:
			for i, a := range attempts {
				if a.conn == nil && a.err == nil {
					attempts[i].err = context.Canceled
					a.cancel()
				}
			}
		}
	}
	return attempts
}

func (c *Conn) usableFrom(pos *position.Position) error {
	if err := c.require(); err != nil {
		return err
	}
	if pos == nil {
		return nil
	}
	if err := c.Use(pos.Flavour()); err != nil {
		return err
	}
	if err := c.findDeletions(pos); err != nil {
		return err
	}
	return c.Continues(pos)
}

func choose(attempts []attempt, pos *position.Position) (*Conn, error) {
	var best *Conn
	for _, a := range attempts {
		if a.err == nil && (best == nil || a.conn.isBetterThan(best.Server)) {
			best = a.conn
		}
	}
	for _, a := range attempts {
		if a.conn == nil || best != nil && !a.conn.Supersedes(best.Server, pos) {
			continue
		}
		// It will do after all if what it lacks had nothing to publish.
		if errors.Is(a.err, errLacks) && a.conn.fits(*pos) {
			return a.conn, nil
		}
		if best != nil {
			return nil, fault.Local(a.conn.Continues(pos))
		}
	}
	if best == nil {
		return nil, summarise(attempts)
	}
	return best, nil
}

func (s Server) isBetterThan(other Server) bool {
	if ahead := s.AheadOf(other); ahead != other.AheadOf(s) {
		return ahead
	}
	if s.ReadOnly != other.ReadOnly {
		return other.ReadOnly
	}
	return s.Executed.Count() > other.Executed.Count()
}

// AheadOf reports whether s has transactions that other is missing. Against a
// writable server, a read-only one's own do not count: they are errant, and
// once published would shut the writable server out.
func (s Server) AheadOf(other Server) bool {
	if s.Flavour == gtid.File || other.Flavour == gtid.File {
		return false // offsets cannot be compared
	}
	extra := s.Executed.Minus(other.Logged)
	return slices.ContainsFunc(extra.Origins(), func(origin string) bool {
		g := extra.Last(origin)
		return !s.ReadOnly || other.ReadOnly || !s.wrote(g) && !other.wrote(g)
	})
}

func (s Server) wrote(g gtid.GTID) bool {
	if g.Flavour == gtid.MariaDB {
		return g.Server == s.ServerID
	}
	return strings.HasPrefix(g.Origin, s.Identity)
}

// summarise names every host's failure. A person is needed if one host needs
// one. Another replica may do better, with its own account, hosts and network.
func summarise(attempts []attempt) error {
	sum := &fault.Error{Component: fault.Source, Local: true}
	var texts []string
	outOfReach := slices.ContainsFunc(attempts, func(a attempt) bool { return a.conn == nil })
	for _, a := range attempts {
		f := fault.Of(a.err)
		if outOfReach && errors.Is(a.err, errOtherServer) && a.conn.ReadOnly {
			f.Halt = false // nothing has taken over, and the server that was read may only be restarting
		}
		sum.Halt = sum.Halt || f.Halt
		texts = append(texts, a.err.Error())
	}
	sum.Err = errors.New(strings.Join(texts, "; "))
	return sum
}
