package source

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/binlog"
	"github.com/binlogd/binlogd/internal/position"
)

// errNotLogged means that the binlog ended, or went on, without the transaction that was looked for.
var errNotLogged = errors.New("the transaction is not in the binlog")

// Fingerprints completes the rules for this server's transactions.
func (s Server) Fingerprints(public func(db, table string) bool) binlog.Fingerprints {
	prints := binlog.Fingerprints{Public: public}
	if s.Variables["secure_timestamp"] == "YES" {
		prints.RewritesTimes = s.ServerID
	}
	return prints
}

// Recognise reads the last transactions of pos from the server's binlog, and
// halts if they are not the ones that its witnesses describe. It returns the
// witnesses for this server. A position that has none gets its first.
//
// A purged transaction proves nothing either way. MySQL's witness of it is dropped. MariaDB's is kept, since its number
// can come into use again.
func (s Server) Recognise(
	ctx context.Context, cfg config.Source, pos position.Position, prints binlog.Fingerprints,
) ([]position.Witness, error) {
	search := search{server: s, cfg: cfg, prints: prints}
	if pos.ByFile() {
		return search.recogniseByFile(ctx, pos)
	}
	pos.Witnesses = slices.DeleteFunc(slices.Clone(pos.Witnesses), func(w position.Witness) bool {
		return w.GTID.Flavour == gtid.MySQL && !s.keeps(w.GTID)
	})
	stored := len(pos.Witnesses)
	if !slices.ContainsFunc(pos.Witnesses, func(w position.Witness) bool { return s.keeps(w.GTID) }) {
		pos.Witnesses = append(pos.Witnesses, s.blankWitnesses(pos.Done)...)
	}
	latest := pos.LatestWitnesses()
	group, ctx := errgroup.WithContext(ctx)
	for i, w := range pos.Witnesses {
		if s.keeps(w.GTID) && slices.Contains(latest, w) {
			group.Go(func() error { return search.confirm(ctx, &pos.Witnesses[i]) })
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	adopted := slices.DeleteFunc(slices.Clone(pos.Witnesses[stored:]), func(w position.Witness) bool { return !w.Known() })
	slices.SortFunc(adopted, func(a, b position.Witness) int { return a.Time().Compare(b.Time()) })
	pos.Witnesses = pos.Witnesses[:stored]
	for _, w := range adopted {
		pos.Witnessed(w)
	}
	return pos.Witnesses, nil
}

// keeps reports whether the server's binlog should have a transaction with g's number.
func (s Server) keeps(g gtid.GTID) bool { return s.Logged.Contains(g) && !s.Purged.Contains(g) }

// blankWitnesses names the last transactions of done that the server keeps. Its own come first, since a restore would
// replace those.
func (s Server) blankWitnesses(done gtid.Set) []position.Witness {
	var own, others []position.Witness
	for _, origin := range done.Origins() {
		switch g := done.Last(origin); {
		case !s.keeps(g):
		case s.wrote(g):
			own = append(own, position.Witness{GTID: g, Adopted: true})
		default:
			others = append(others, position.Witness{GTID: g, Adopted: true})
		}
	}
	all := slices.Concat(own, others)
	return all[:min(len(all), position.MaxWitnessed)]
}

// search finds transactions in one server's binlog, each over a connection of its own.
type search struct {
	server Server
	cfg    config.Source
	prints binlog.Fingerprints
}

// confirm compares w with the server's transaction, and describes it as this server has it.
func (s search) confirm(ctx context.Context, w *position.Witness) error {
	found, err := s.find(ctx, *w)
	blank := !w.Known()
	switch {
	case errors.Is(err, errPurged), errors.Is(err, errWrongMode), blank && (errors.Is(err, errNotLogged) || errors.Is(err, ErrRefused)):
		return nil // the dump itself will tell whether the position is of any use
	case errors.Is(err, errNotLogged) && s.server.Executed.Contains(w.GTID):
		return s.server.otherHistory(w.GTID, "is not in its binlog")
	case err != nil:
		return fault.In(fault.Source, fmt.Errorf("look up transaction %s: %w", w.GTID, err))
	case w.Contradicts(found.Fingerprint):
		const layout = "2006-01-02T15:04:05.999999Z"
		there, here := found.Time().UTC().Format(layout), w.Time().UTC().Format(layout)
		if there == here {
			return s.server.otherHistory(w.GTID, "has other rows there")
		}
		return s.server.otherHistory(w.GTID, "was committed there at "+there+", and the one that was read at "+here)
	}
	w.At = found.At
	w.At.Server = s.server.Identity
	if blank {
		w.Fingerprint = found.Fingerprint
	}
	return nil
}

func (s Server) otherHistory(g gtid.GTID, how string) error {
	return fault.Local(fault.Halt(fault.Source, "source %s has another history than the one that was published: transaction %s %s. "+
		"It was reset or restored from a backup, or is an unrelated server. Point source.url at the right server, or %s", s.Addr, g, how, Remedy))
}

// errPurged means that the transaction was purged since the server was inspected.
var errPurged = errors.New("the transaction was purged")

func (s search) find(ctx context.Context, w position.Witness) (position.Witness, error) {
	if w.At.Server == s.server.Identity && w.At.Offset > 0 {
		// Whatever goes wrong at that offset, the search by GTID has the last word.
		found, err := s.read(ctx, w.GTID, true, func(c *Conn) error { return c.requestFile(w.At.File, w.At.Offset) })
		if err == nil {
			return found, nil
		}
	}
	return s.read(ctx, w.GTID, false, func(c *Conn) error { return c.requestOnly(w.GTID) })
}

// read describes transaction g, from the dump that request asks for. If first is set, no other may come before it.
func (s search) read(ctx context.Context, g gtid.GTID, first bool, request func(*Conn) error) (position.Witness, error) {
	conn, err := s.server.Redial(ctx, s.cfg)
	if err != nil {
		return position.Witness{}, err
	}
	defer conn.Close()
	switch {
	case conn.Purged.Contains(g):
		return position.Witness{}, errPurged
	case !conn.has(g):
		return position.Witness{}, errNotLogged
	}
	if err := request(conn); err != nil {
		return position.Witness{}, conn.dumpError(err)
	}
	scanner := binlog.NewScanner(conn.newDump(), conn.Flavour)
	for {
		next, _, err := scanner.Transaction()
		switch {
		case errors.Is(err, errEnd):
			return position.Witness{}, errNotLogged
		case err != nil:
			return position.Witness{}, err
		case next == g:
			found, err := scanner.Witness(s.prints)
			if errors.Is(err, errEnd) {
				err = nil // it is the last in the binlog
			}
			return found, err
		case first, g.Flavour == gtid.MariaDB && next.Origin == g.Origin && next.Seq >= g.Seq:
			return position.Witness{}, errNotLogged
		}
	}
}
