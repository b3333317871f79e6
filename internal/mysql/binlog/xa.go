package binlog

import (
	"fmt"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// preparedXA is an XA transaction that awaits its outcome.
type preparedXA struct {
	changes *spool
	// failure is why its changes could not be read again, if they could not.
	failure error
}

func (r *Reader) prepare(e event) error {
	xid, onePhase, err := parseXAPrepare(e)
	if err != nil {
		return err
	}
	txn := r.txn
	if onePhase || !txn.wanted && txn.failure == nil {
		r.finish(e)
		return nil
	}
	changes, err := r.spool.detach()
	if err != nil {
		return err
	}
	r.prepared[xid] = preparedXA{changes: changes, failure: txn.failure}
	before := r.reread.readSoFar()
	r.finish(e)
	if !txn.reread {
		r.step.Kind = Prepared
		r.step.XID = xid
		r.step.Before = before
	} else if r.reread.searching {
		r.step = Step{Kind: Reopened, GTID: txn.gtid, XID: xid, Before: before}
	}
	return nil
}

// settle ends the transaction that commits or rolls back a prepared one.
func (r *Reader) settle(e event, xid string, commit bool) error {
	held, known := r.prepared[xid]
	reread := r.txn.reread
	if commit && !reread && !r.txn.skipped && held.failure != nil {
		if err := r.tolerate(fmt.Errorf("it commits XA transaction %s: %w", xid, held.failure)); err != nil {
			return err
		}
	}
	delete(r.prepared, xid)
	r.finish(e)
	if !reread {
		r.step.XID, r.step.Orphan = xid, commit && !known
	} else if known {
		// The last record was written before this outcome was published.
		r.step = Step{Kind: Settled, XID: xid}
	}
	if known && commit && !reread {
		r.step.changes = held.changes
	} else if known {
		held.changes.reset()
	}
	return nil
}

// rereading recognises transactions that were finished in an earlier run.
type rereading struct {
	done gtid.Set
	// pending counts by origin the finished transactions that are still to
	// come. It keeps a MariaDB GTID that is out of order from passing for an old one.
	pending map[string]uint64
	// listed holds the XA transactions that the position has as open. While
	// searching is set, any other among those that come again may be open too.
	listed    map[gtid.GTID]bool
	searching bool
	// read holds the transactions that the search has behind it.
	read gtid.Set
}

func newRereading(start position.Position) rereading {
	r := rereading{done: start.Done, pending: map[string]uint64{}, listed: map[gtid.GTID]bool{}, searching: start.Reread != nil}
	if r.searching {
		r.read = start.From().Clone()
	}
	again := start.Done.Minus(start.From())
	for _, origin := range again.Origins() {
		// The File flavour has no counts, and needs none.
		if again.Flavour() != gtid.File {
			r.pending[origin] = again.CountOf(origin)
		}
	}
	for _, p := range start.Prepared {
		r.listed[p.GTID] = true
	}
	return r
}

func (r *rereading) includes(g gtid.GTID) bool {
	if g.Flavour == gtid.File {
		return r.done.Contains(g)
	}
	if len(r.pending) == 0 || r.pending[g.Origin] == 0 || !r.done.Contains(g) {
		return false
	}
	// MariaDB's numbers can have holes, so there only the last one tells.
	if g.Flavour != gtid.MariaDB {
		r.pending[g.Origin]--
	}
	if r.pending[g.Origin] == 0 || g.Flavour == gtid.MariaDB && g == r.done.Last(g.Origin) {
		delete(r.pending, g.Origin)
	}
	return true
}

// pass notes the end of a transaction.
func (r *rereading) pass(g gtid.GTID) {
	if r.searching {
		r.read.Add(g)
	}
}

// readSoFar returns what the search has behind it, or nil if there is no search.
func (r *rereading) readSoFar() *gtid.Set {
	if !r.searching {
		return nil
	}
	return new(r.read.Clone())
}

// wants reports whether the changes of a transaction that comes again may still be needed.
func (r *rereading) wants(g gtid.GTID, xa bool) bool { return r.listed[g] || r.searching && xa }

// searchEnds reports, once, that the search for open XA transactions is over.
func (r *rereading) searchEnds() bool {
	if !r.searching || len(r.pending) > 0 {
		return false
	}
	r.searching = false
	return true
}
