package position_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestClockIsTheCommitTimeUnlessThatGoesBack(t *testing.T) {
	var clock position.Clock
	for _, c := range []struct {
		seq    uint64
		micros int64
		header string
	}{
		{5, 100, ""},
		{6, 100, ""},
		{7, 90, "100"},
		{2, 100, "101"},
		{2, 100, "102"}, // the GTID is in use again
		{3, 102, ""},
		{1, 103, ""},
	} {
		committed := time.UnixMicro(c.micros)
		tick := clock.Next(txn(c.seq), committed)
		if got := string(tick.AppendHeader(nil, committed)); got != c.header {
			t.Errorf("transaction %d at %d has the header %q, want %q", c.seq, c.micros, got, c.header)
		}
		clock.Published(tick)
		clock.Finish(tick.GTID)
	}
}

// Whatever happens to the leader, the stream and the source's times, a consumer that keeps each table's greatest mark
// takes every change the first time, and never again.
func TestMarksTellNewChangesFromRepeats(t *testing.T) {
	var repeats, raised int
	for seed := range uint64(1000) {
		m := &model{
			t: t, seed: seed, rng: rand.New(rand.NewPCG(seed, 0)), flavour: gtid.MySQL + gtid.Flavour(seed%2),
			now: time.Unix(1_800_000_000, 0), marks: map[string]string{},
		}
		m.writeRecord()
		m.saveCheckpoint()
		steps := []func(){
			m.commit, m.commit, m.commit, m.publish, m.publish, m.publish, m.publish, m.publish, m.publish,
			m.writeRecord, m.saveCheckpoint, m.takeOver, m.rare(m.moveBack), m.rare(m.loseStream), m.rare(m.restore),
		}
		for range 200 {
			steps[m.rng.IntN(len(steps))]()
		}
		repeats += m.repeats
		raised += m.raised
	}
	if repeats == 0 || raised == 0 {
		t.Errorf("the schedules are too mild: %d repeats and %d events with a raised clock", repeats, raised)
	}
}

// model is a source, a leader, its stream and a consumer.
type model struct {
	t       *testing.T
	seed    uint64
	rng     *rand.Rand
	flavour gtid.Flavour

	now    time.Time
	binlog []*transaction

	pos                position.Position
	record, checkpoint []byte
	tail               []position.StoredEvent // after the record
	// tick is that of the transaction which this run is publishing.
	tick position.Tick

	marks           map[string]string // the consumer's, by table
	repeats, raised int
}

type transaction struct {
	gtid      gtid.GTID
	committed time.Time
	ids       []position.ID
	// consumed counts the changes that the consumer has had.
	consumed int
}

func (m *model) rare(step func()) func() {
	return func() {
		if m.rng.IntN(4) == 0 {
			step()
		}
	}
}

// logged returns the first n transactions of the binlog.
func (m *model) logged(n int) gtid.Set {
	var logged gtid.Set
	for _, x := range m.binlog[:n] {
		logged.Add(x.gtid)
	}
	return logged
}

// commit logs a transaction of one of two origins. Some have nothing to publish.
func (m *model) commit() {
	origin := strconv.Itoa(m.rng.IntN(2))
	if m.flavour == gtid.MySQL {
		origin += uuid[1:]
	}
	m.now = m.now.Add(time.Duration(m.rng.IntN(2)) * time.Second)
	x := &transaction{committed: m.now}
	x.gtid = gtid.GTID{Flavour: m.flavour, Origin: origin, Seq: m.logged(len(m.binlog)).Last(origin).Seq + 1}
	if m.rng.IntN(5) == 0 {
		x.committed = m.now.Add(time.Duration(m.rng.IntN(20)-10) * time.Second)
	}
	counts := map[string]uint64{}
	for range m.rng.IntN(4) {
		table := []string{"d.a", "d.b", "d.c"}[m.rng.IntN(3)]
		counts[table]++
		x.ids = append(x.ids, position.ID{GTID: x.gtid, Table: table, N: counts[table]})
	}
	m.binlog = append(m.binlog, x)
}

// finished returns how many transactions the position has behind it.
func (m *model) finished() int {
	i := slices.IndexFunc(m.binlog, func(x *transaction) bool { return !m.pos.Done.Contains(x.gtid) })
	if i < 0 {
		return len(m.binlog)
	}
	return i
}

// publish sends the next change, or passes a transaction that has none.
func (m *model) publish() {
	if m.finished() == len(m.binlog) {
		return
	}
	x := m.binlog[m.finished()]
	i := slices.IndexFunc(x.ids, func(id position.ID) bool {
		stored, _ := m.pos.Stored(id.GTID, id.Table)
		return id.N > stored
	})
	if i < 0 {
		m.pos.Finish(x.gtid)
		return
	}
	e := position.StoredEvent{ID: x.ids[i], Commit: i+1 == len(x.ids)}
	if m.tick.GTID.IsZero() {
		m.tick = m.pos.Clock.Next(x.gtid, x.committed)
		m.pos.Clock.Published(m.tick)
		e.Witness = string(position.Witness{}.AppendHeader(nil, x.committed))
	}
	e.Clock = string(m.tick.AppendHeader(nil, x.committed))
	m.pos.Published(e.ID)
	if e.Commit {
		m.pos.Finish(x.gtid)
		m.tick = position.Tick{}
	}
	m.tail = append(m.tail, e)
	m.consume(x, i, e)
}

func (m *model) consume(x *transaction, i int, e position.StoredEvent) {
	mark, stored := event.Mark(e.ID.String(), x.committed, e.Clock), m.marks[e.ID.Table]
	isNew := i >= x.consumed
	if isNew != (mark > stored) {
		m.t.Fatalf("seed %d: %s has the mark %q after %q; new: %v", m.seed, e.ID, mark, stored, isNew)
	}
	if isNew {
		x.consumed++
		m.marks[e.ID.Table] = mark
	} else {
		m.repeats++
	}
	if e.Clock != "" {
		m.raised++
	}
}

func encode[T position.Position | position.Clock](t *testing.T, value T) []byte {
	t.Helper()
	data, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func (m *model) writeRecord() {
	m.record = encode(m.t, m.pos)
	m.tail = nil
}

func (m *model) saveCheckpoint() { m.checkpoint = encode(m.t, m.pos) }

// resume starts a run from the stream.
func (m *model) resume() {
	m.pos = position.Position{}
	m.tick = position.Tick{}
	if err := json.Unmarshal(m.record, &m.pos); err != nil {
		m.t.Fatal(err)
	}
	for _, e := range m.tail {
		m.pos.Advance(e)
	}
}

func (m *model) takeOver() {
	want := encode(m.t, m.pos.Clock)
	m.resume()
	if got := encode(m.t, m.pos.Clock); string(got) != string(want) {
		m.t.Fatalf("seed %d: the successor has the clock %s, want %s", m.seed, got, want)
	}
}

func (m *model) loseStream() {
	m.record = m.checkpoint
	m.tail = nil
	m.resume()
}

// move is an operator's order, which both the stream and etcd get.
func (m *model) move(n int) {
	m.pos = m.pos.MovedTo(position.Target{Done: m.logged(n), Latest: n == len(m.binlog)})
	m.writeRecord()
	m.saveCheckpoint()
	m.resume()
}

func (m *model) moveBack() { m.move(m.rng.IntN(m.finished() + 1)) }

// restore takes the source back to a backup, so that it uses GTIDs again. The operator goes on from there.
func (m *model) restore() {
	// A checkpoint that is behind the consumer has an older clock, so the leader first gets as far as it had been.
	for slices.ContainsFunc(m.binlog[m.finished():], func(x *transaction) bool { return x.consumed == len(x.ids) }) {
		m.publish()
	}
	if n := m.finished(); n < len(m.binlog) && m.binlog[n].consumed > 0 {
		m.publish()
	}
	m.binlog = m.binlog[:m.rng.IntN(m.finished()+1)]
	m.move(len(m.binlog))
}
