package observe

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/replica/store"
)

func change(second int64, state api.State, leader, reason string) api.Change {
	return api.Change{At: time.Unix(second, 0), State: state, Leader: leader, Reason: reason}
}

func TestHistoryKeepsOnlyNews(t *testing.T) {
	var h history
	for _, c := range []api.Change{
		change(1, api.Connecting, "a", ""),
		change(2, api.Connecting, "a", "refused"),
		change(3, api.Connecting, "a", "timed out"),
		change(4, api.Connecting, "b", ""),
		change(5, api.Halted, "b", "no grant"),
		change(6, api.Halted, "b", "no grant"),
		change(7, api.Halted, "b", "purged"),
		change(8, api.Halted, "b", ""),
	} {
		shared, copied := h, slices.Clone(h)
		h = h.with(c)
		if !slices.Equal(shared, copied) {
			t.Errorf("adding %v changed a history that readers hold", c)
		}
	}
	want := history{
		change(1, api.Connecting, "a", "timed out"), change(4, api.Connecting, "b", ""),
		change(5, api.Halted, "b", "no grant"), change(7, api.Halted, "b", "purged"),
	}
	if !slices.Equal(h, want) {
		t.Errorf("got %v, want %v", h, want)
	}
}

func TestHistoryIsBounded(t *testing.T) {
	var h history
	for i := range int64(3 * maxChanges) {
		h = h.with(change(i, api.Halted, strconv.FormatInt(i, 10), strings.Repeat("€", maxReason)))
	}
	if len(h) != maxChanges || h[0].At.Unix() != 2*maxChanges {
		t.Errorf("it keeps %d changes, from second %d", len(h), h[0].At.Unix())
	}
	if reason := h[0].Reason; len(reason) > maxReason+len("…") || !utf8.ValidString(reason) {
		t.Errorf("it keeps the reason %q", reason)
	}
}

func TestStandbyAddsWhatTheLeaderIsTooYoungFor(t *testing.T) {
	own := history{change(1, api.Halted, "a", "purged"), change(4, api.Streaming, "a", ""), change(8, api.Streaming, "c", "")}
	leaders := history{change(5, api.Streaming, "a", ""), change(6, api.Connecting, "c", ""), change(7, api.Streaming, "c", "")}
	if got, want := own.before(leaders), slices.Concat(own[:2], leaders[1:]); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if got := own.before(nil); !slices.Equal(got, own) {
		t.Errorf("without the leader's, got %v", got)
	}
}

func TestBusiestTablesGoByPresentRate(t *testing.T) {
	var m meter
	if got := m.traffic(); got.EventsPerSecond != 0 || got.Tables == nil {
		t.Errorf("before any sample, got %+v", got)
	}
	for second := range uint64(20) {
		events := map[progress.Series]uint64{
			{DB: "d", Table: "was_busy", Op: "insert"}: 1000 * min(second, 10),
			{DB: "d", Table: "busy", Op: "insert"}:     2 * second,
			{DB: "d", Table: "busy", Op: "delete"}:     second,
		}
		for i := range 2 * maxTables {
			events[progress.Series{DB: "idle", Table: strconv.Itoa(i)}] = 1
		}
		m.add(time.Unix(int64(second), 0), events, 100*second)
	}
	got := m.traffic()
	want := []api.TableTraffic{{DB: "d", Table: "busy", Events: 57, EventsPerSecond: 3}, {DB: "d", Table: "was_busy", Events: 10000}}
	if len(got.Tables) != maxTables || !slices.Equal(got.Tables[:2], want) ||
		got.EventsPerSecond != 3 || got.BytesPerSecond != 100 || got.Events != 10057+2*maxTables {
		t.Errorf("got %+v", got)
	}
}

func TestHistoryHasOnlyWhatHappenedToTheEnvironment(t *testing.T) {
	var s State
	see := func(second, since int64, state api.State) {
		s.Turn = Turn{Self: store.Member{Error: "no etcd"}}
		if state != api.Leaderless {
			leader := store.Member{Member: api.Member{Node: "a", State: state}, Since: time.Unix(since, 0)}
			s.Turn = Turn{View: store.View{Leader: "id", Term: 1, Members: map[string]store.Member{"id": leader}}}
		}
		s.noteChange(time.Unix(second, 0))
	}
	see(2, 1, api.Streaming)
	see(3, 3, api.Connecting) // an order
	see(4, 4, api.Streaming)
	see(5, 0, api.Leaderless) // only this replica is cut off
	see(6, 4, api.Streaming)
	see(10, 10, api.Connecting) // this lasts
	see(20, 10, api.Connecting)
	see(21, 21, api.Streaming)
	see(22, 10, api.Connecting) // a late copy
	see(30, 10, api.Connecting)
	want := history{change(1, api.Streaming, "a", ""), change(10, api.Connecting, "a", ""), change(21, api.Streaming, "a", "")}
	if !slices.EqualFunc(s.history, want, func(a, b api.Change) bool { return alike(a, b) && a.At.Equal(b.At) }) {
		t.Errorf("got %v, want %v", s.history, want)
	}
}
