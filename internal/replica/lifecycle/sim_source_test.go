package lifecycle_test

import (
	"slices"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

// transaction is one GTID's worth of the binlog.
type transaction struct {
	gtid gtid.GTID
	// tables names the table of each selected row. Filtered traffic has none.
	tables []string
	// xid is set on both halves of an XA transaction. The first has the rows.
	xid               string
	prepare, rollback bool
	// first is the place, among all changes, of the first that this transaction commits.
	first int
}

type fakeSource struct {
	*world
	binlog  []transaction
	open    []transaction // prepared
	changes int
}

func (s *fakeSource) rows(n int) transaction {
	tables := make([]string, n)
	for i := range tables {
		tables[i] = [...]string{"shop.orders", "shop.items", "shop.stock"}[s.rng.IntN(3)]
	}
	return transaction{tables: tables}
}

func (s *fakeSource) commit(t transaction) {
	t.gtid = gtid.GTID{Flavour: gtid.MySQL, Origin: "3e11fa47-71ca-11e1-9e33-c80aa9429562", Seq: uint64(len(s.binlog)) + 1}
	t.first = s.changes
	if t.prepare {
		s.open = append(s.open, t)
	} else {
		s.changes += len(t.tables)
	}
	s.binlog = append(s.binlog, t)
	for i := range s.hosts {
		if p := s.hosts[i].replica; p.alive() && p.run != nil {
			p.run.nudge()
		}
	}
}

// write commits some transaction. XA transactions overlap, and use their ids again.
func (s *fakeSource) write() {
	t, xid := s.rows(s.rng.IntN(6)), [...]string{"x", "y"}[s.rng.IntN(2)]
	if i := slices.IndexFunc(s.open, func(t transaction) bool { return t.xid == xid }); i >= 0 && s.oneIn(2) {
		s.settleOne(i)
		return
	} else if i < 0 && s.oneIn(5) {
		t.xid, t.prepare = xid, true
	}
	s.commit(t)
}

func (s *fakeSource) settleOne(i int) {
	t, rollback := s.open[i], s.oneIn(4)
	s.open = slices.Delete(s.open, i, i+1)
	s.commit(transaction{xid: t.xid, rollback: rollback})
	if !rollback {
		s.changes += len(t.tables)
	}
}

func (s *fakeSource) settleXA() {
	for len(s.open) > 0 {
		s.settleOne(0)
	}
}

// step is an event, or a move of the position that has all its events before it.
type step struct {
	event   message
	id      position.ID
	advance func(*position.Position) // nil for an event
	sealed  bool                     // a record must follow before any other message
}

// reader follows binlog.Reader and the pipeline's producer.
type reader struct {
	start    position.Position
	next     int
	prepared map[string][]string
	steps    []step
}

func (r *reader) read(binlog []transaction) {
	for ; r.next < len(binlog); r.next++ {
		t := binlog[r.next]
		if r.start.From().Contains(t.gtid) {
			continue // the server does not send it
		}
		reread := r.start.Done.Contains(t.gtid)
		held, known := r.prepared[t.xid]
		delete(r.prepared, t.xid)
		switch {
		case t.prepare && !reread:
			r.prepared[t.xid] = t.tables
			r.steps = append(r.steps, step{advance: func(p *position.Position) { p.Prepare(t.xid, t.gtid) }, sealed: true})
		case t.prepare:
			if slices.ContainsFunc(r.start.Prepared, func(p position.Prepared) bool { return p.GTID == t.gtid }) {
				r.prepared[t.xid] = t.tables
			}
		case reread && known:
			r.steps = append(r.steps, step{advance: func(p *position.Position) { p.Resolve(t.xid) }})
		case !reread:
			if known && !t.rollback {
				t.tables = held
			}
			r.produce(t)
		}
	}
}

func (r *reader) produce(t transaction) {
	counts := map[string]uint64{}
	for i, table := range t.tables {
		if counts[table]++; counts[table] <= r.start.Partial[t.gtid][table] {
			continue
		}
		s := step{id: position.ID{GTID: t.gtid, Table: table, N: counts[table]}}
		s.event.ID, s.event.Commit, s.event.change = s.id.String(), i+1 == len(t.tables), t.first+i
		r.steps = append(r.steps, s)
	}
	r.steps = append(r.steps, step{advance: func(p *position.Position) {
		p.Finish(t.gtid)
		p.Resolve(t.xid)
	}})
}

// take returns a batch of at most n steps.
func (r *reader) take(n int) []step {
	n = min(n, len(r.steps))
	if i := slices.IndexFunc(r.steps[:n], func(s step) bool { return s.sealed }); i >= 0 {
		n = i + 1
	}
	batch := r.steps[:n]
	r.steps = r.steps[n:]
	return batch
}
