package pipeline

import (
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/progress"
)

const uuidA, uuidB = "aaaaaaaa-0000-0000-0000-000000000000", "bbbbbbbb-0000-0000-0000-000000000000"

// set reads a GTID set with A and B for the two UUIDs.
func set(t *testing.T, text string) gtid.Set {
	t.Helper()
	s, err := gtid.Parse(strings.NewReplacer("A", uuidA, "B", uuidB).Replace(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestGuardLeavesOnlyAServerThatStaysBehind(t *testing.T) {
	server := func(identity, executed string, readOnly bool) source.Server {
		return source.Server{Addr: identity[:1], Identity: identity, Executed: set(t, executed), Logged: set(t, executed), ReadOnly: readOnly}
	}
	a := func(executed string) source.Server { return server(uuidA, executed, true) }
	b := func(executed string) source.Server { return server(uuidB, executed, false) }
	moved := func(executed string) source.Server {
		s := b(executed)
		s.Addr = a("").Addr
		return s
	}
	type servers = []source.Server
	for _, c := range []struct {
		name         string
		earlier, now servers
		published    string
		busy         bool
		want         string
	}{
		{name: "alone and idle", earlier: servers{a("A:1-9")}, now: servers{a("A:1-9")}, published: "A:1-9"},
		{
			name:      "binlogd is the slow one",
			earlier:   servers{a("A:1-9"), b("A:1-9")},
			now:       servers{a("A:1-20"), b("A:1-20")},
			published: "A:1-2", busy: true,
		},
		{
			name:      "ordinary replication lag",
			earlier:   servers{a("B:1-5"), b("B:1-9")},
			now:       servers{a("B:1-15"), b("B:1-20")},
			published: "B:1-15",
		},
		{name: "nobody answers", earlier: servers{a("A:1-9")}, published: "A:1-9"},
		{
			name:      "a stopped replica",
			earlier:   servers{a("A:1-9"), server(uuidB, "A:1-3,B:1", true)},
			now:       servers{a("A:1-9"), server(uuidB, "A:1-3,B:1", true)},
			published: "A:1-9",
		},
		{
			name:      "a standby host that is ahead",
			earlier:   servers{a("B:1-5"), server(uuidB, "B:1-9", true)},
			now:       servers{a("B:1-5"), server(uuidB, "B:1-9", true)},
			published: "B:1-5", want: "stays behind",
		},
		{
			name:      "an errant transaction",
			earlier:   servers{server(uuidA, "A:1-9", false), server(uuidB, "A:1-9,B:1", true)},
			now:       servers{server(uuidA, "A:1-9", false), server(uuidB, "A:1-9,B:1", true)},
			published: "A:1-9",
		},
		{
			name:      "demoted",
			earlier:   servers{a("A:1-9"), b("A:1-9,B:1")},
			now:       servers{a("A:1-9"), b("A:1-9,B:1-2")},
			published: "A:1-9", want: "stays behind",
		},
		{
			name:      "the address has moved",
			earlier:   servers{b("A:1-9,B:1")},
			now:       servers{b("A:1-9,B:1")},
			published: "A:1-9", want: "stays behind",
		},
		{
			name:      "the address has moved under load",
			earlier:   servers{moved("A:1-9")},
			now:       servers{moved("A:1-9")},
			published: "A:1-9", busy: true, want: "another server",
		},
		{
			name:      "the address has led elsewhere once",
			earlier:   servers{a("A:1-9")},
			now:       servers{moved("A:1-9")},
			published: "A:1-9", busy: true,
		},
		{
			name:      "promoted too early",
			earlier:   servers{a("A:1-9"), b("A:1-7,B:1")},
			now:       servers{a("A:1-9"), b("A:1-7,B:1")},
			published: "A:1-9", want: "stays behind",
		},
		{
			name:      "applies without logging",
			earlier:   servers{a("A:1,B:1-4")},
			now:       servers{a("A:1,B:1-4")},
			published: "A:1", want: "does not send",
		},
		{name: "reset", earlier: servers{a("A:1-9")}, now: servers{a("A:1")}, published: "A:1-9", want: "no longer lists"},
	} {
		start := time.Now()
		reading := progress.Reading{Position: &position.Position{Done: set(t, c.published)}, Flowing: true, IdleAt: start.Add(surveyEvery)}
		if c.busy {
			reading.IdleAt = time.Time{}
		}
		err := survey{reading: reading, servers: c.now}.reasonToLeave(a("A:1"), survey{servers: c.earlier, at: start})
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.name, err, c.want)
		}
	}
}
