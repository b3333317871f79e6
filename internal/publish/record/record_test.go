package record_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// Format version 1, as it lies in users' streams and etcds. A rollback reads
// what the next release wrote, so fields may be added here but never changed.
const (
	controlFields = `"rev":1798217809000000,` +
		`"disconnect":{"by":"ops","reason":"upgrade","since":"2026-12-25T16:56:49Z","until":"2026-12-25T17:56:49Z"},` +
		`"move":{"rev":7,"by":"ops","skip":"` + uuid + `:4","to":"` + uuid + `:1-3"}`
	recordFields = `"time":"2026-12-25T16:56:49Z","node":"a","server_id":1834112907,` +
		`"position":{"gtids":"` + uuid + `:1-22","partial":{"` + uuid + `:23":{"shop.orders":2}},` +
		`"prepared":[{"xid":"x","gtid":"` + uuid + `:20","before":"` + uuid + `:1-19"}],` +
		`"place":{"server":"s","file":"binlog.000002","created":1798217000,"offset":157}},` +
		`"as_of":"2026-12-25T16:56:48Z","control":{` + controlFields + `}`
	checkpointFields = recordFields + `,"stream_created":"2026-12-25T16:56:49.000000001Z","stream_seq":42`
)

func TestFormatVersion1(t *testing.T) {
	now := time.Date(2026, 12, 25, 16, 56, 49, 0, time.UTC)
	control := record.Control{
		Rev:        now.UnixMicro(),
		Disconnect: &api.Disconnect{By: "ops", Reason: "upgrade", Since: now, Until: new(now.Add(time.Hour))},
		Move:       &record.Move{Rev: 7, By: "ops", Skip: new(txn(4)), To: set(t, "1-3")},
	}
	pos := position.Position{
		Done:     set(t, "1-22"),
		Prepared: []position.Prepared{{XID: "x", GTID: txn(20), Before: set(t, "1-19")}},
		Place:    position.Place{Server: "s", File: "binlog.000002", Created: 1798217000, Offset: 157},
	}
	pos.Published(position.ID{GTID: txn(23), Table: "shop.orders", N: 2})
	stored := record.Record{Time: now, Node: "a", ServerID: 1834112907, Position: &pos, AsOf: now.Add(-time.Second), Control: control}

	checkFormat(t, control, controlFields)
	checkFormat(t, stored, recordFields)
	checkFormat(t, record.Checkpoint{Record: stored, Stream: now.Add(1), Seq: 42}, checkpointFields)
	// No position is not the same as the empty one, which means the start of the binlog.
	checkFormat(t, record.Record{Time: now}, `"time":"2026-12-25T16:56:49Z","node":"","position":null`)
	checkFormat(t, record.Record{Time: now, Position: &position.Position{}}, `"time":"2026-12-25T16:56:49Z","node":"","position":{"gtids":""}`)
}

func checkFormat[T any](t *testing.T, value T, fields string) {
	t.Helper()
	golden := `{"v":1,` + fields + `}`
	if got := string(record.Encode(value)); got != golden {
		t.Errorf("wrote %s\n want %s", got, golden)
	}
	extended := strings.NewReplacer(`"v":1,`, `"v":1,"new":[{}],`, `"gtids"`, `"new":1,"gtids"`, `"rev"`, `"new":"","rev"`).Replace(golden)
	for _, text := range []string{golden, extended} {
		if got, err := record.Decode[T]([]byte(text)); err != nil || string(record.Encode(got)) != golden {
			t.Errorf("read %s\n  as %s, %v", text, record.Encode(got), err)
		}
	}
	_, err := record.Decode[T]([]byte(`{"v":4,` + fields + `}`))
	if !errors.Is(err, record.ErrUnreadable) || !strings.Contains(err.Error(), "version 4") {
		t.Errorf("a later version gave %v", err)
	}
}

func TestDamagedDataIsRefused(t *testing.T) {
	for _, text := range []string{``, `null`, `{}`, `[]`, `{"v":"1"}`, `{"v":1`, `{"v":1,"position":{"gtids":"nonsense"}}`} {
		if _, err := record.Decode[record.Record]([]byte(text)); !errors.Is(err, record.ErrUnreadable) {
			t.Errorf("%q gave %v", text, err)
		}
	}
}

func TestApplyOrders(t *testing.T) {
	move := &record.Move{Rev: 6, To: set(t, "1-2")}
	skip := &record.Move{Rev: 6, Skip: new(txn(6))}
	const unmoved = "{gtids:U:1-5,partial:{U:6:{d.t:1}}}"
	const movedBack = "{gtids:U:1-2,clock:{replay:U:3-5}}"
	for name, c := range map[string]struct {
		had, given record.Control
		moved      bool
		want       string
	}{
		"no move": {given: record.Control{Rev: 6}, want: unmoved},
		"move":    {given: record.Control{Rev: 6, Move: move}, moved: true, want: movedBack},
		"skip":    {given: record.Control{Rev: 6, Move: skip}, moved: true, want: "{gtids:U:1-6}"},
		"second move": {had: record.Control{Rev: 3, Move: &record.Move{Rev: 3}}, given: record.Control{Rev: 6, Move: move},
			moved: true, want: movedBack},
		"move after a restore": {given: record.Control{Rev: 6, Move: &record.Move{Rev: 6, To: move.To, Latest: true}},
			moved: true, want: "{gtids:U:1-2}"},
		"move that was made": {had: record.Control{Rev: 6, Move: move}, given: record.Control{Rev: 9, Move: move}, want: unmoved},
		"move from a backup": {had: record.Control{Rev: 9}, given: record.Control{Rev: 6, Move: move}, want: unmoved},
	} {
		r := record.Record{Position: &position.Position{Done: set(t, "1-5")}, Control: c.had}
		r.Position.Published(position.ID{GTID: txn(6), Table: "d.t", N: 1})
		moved := r.ApplyOrders(c.given)
		if got := brief(t, r.Position); moved != c.moved || got != c.want || r.Control.Rev != max(c.had.Rev, c.given.Rev) {
			t.Errorf("%s: moved %v to %s under orders %d", name, moved, got, r.Control.Rev)
		}
	}

	var lost record.Record
	lost.ApplyOrders(record.Control{Rev: 6, Move: move})
	lost.Position.Finish(txn(3))
	if got := brief(t, lost.Position); got != "{gtids:U:1-3}" || move.To.Contains(txn(3)) {
		t.Errorf("a lost position became %s, and the order %s", got, move.To)
	}
}

func TestALaterOrderAlwaysOutranks(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	first := record.Control{}.Next(now)
	for name, later := range map[string]record.Control{
		"from a slow clock":    first.Next(now.Add(-time.Hour)),
		"after etcd was wiped": record.Control{}.Next(now.Add(time.Second)),
	} {
		if later.Rev <= first.Rev || first.Newer(later).Rev != later.Rev || later.Newer(first).Rev != later.Rev {
			t.Errorf("order %d, %s, does not outrank %d", later.Rev, name, first.Rev)
		}
	}
}

func TestDisconnectEndsAtItsTime(t *testing.T) {
	end := time.Unix(1_800_000_000, 0)
	timed, open := record.Control{Disconnect: &api.Disconnect{Until: &end}}, record.Control{Disconnect: &api.Disconnect{}}
	if timed.Disconnected(end.Add(-1)) == nil || timed.Disconnected(end) != nil || open.Disconnected(end.AddDate(9, 0, 0)) == nil {
		t.Error("a disconnect must hold until its time, and without one for good")
	}
}

func TestADirectOrderKeepsWhatItsLeaderHadNotSeen(t *testing.T) {
	at := time.UnixMicro
	for _, seen := range []record.Control{{}, {Rev: 10}} {
		unseen := seen.Next(at(20))
		unseen.Move = &record.Move{Rev: 20}
		direct := seen.Direct(at(30), nil).Direct(at(40), &api.Disconnect{Reason: "direct"})

		for _, both := range []record.Control{direct.Newer(unseen), unseen.Newer(direct)} {
			if both.Rev <= direct.Rev || both.Move == nil || both.Disconnect != direct.Disconnect || both.Newer(direct).Rev != both.Rev {
				t.Errorf("together they give %+v", both)
			}
		}
		if got := direct.Newer(seen); got.Rev != direct.Rev {
			t.Errorf("with the orders that it knew, it gives %+v", got)
		}
		if got := direct.Newer(unseen.Next(at(50))); got.Rev != 50 || got.Disconnect != nil {
			t.Errorf("with a later order, it gives %+v", got)
		}
	}
}
