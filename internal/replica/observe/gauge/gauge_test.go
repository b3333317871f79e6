package gauge

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestUnreadBinlog(t *testing.T) {
	upTo := func(n int) gtid.Set {
		set, err := gtid.Parse(fmt.Sprint("3e11fa47-71ca-11e1-9e33-c80aa9429562:1-", n))
		if err != nil {
			t.Fatal(err)
		}
		return set
	}
	s := listing{Server: source.Server{Identity: "a", Executed: upTo(9), Logged: upTo(9)},
		files: []source.File{{Name: "b.999999", Size: 100}, {Name: "b.1000000", Size: 50}}}
	const unknown = -1
	for name, c := range map[string]struct {
		done  int
		place position.Place
		want  int
	}{
		"in an earlier file":       {5, position.Place{Server: "a", File: "b.999999", Offset: 70}, 80},
		"in the last file":         {5, position.Place{Server: "a", File: "b.1000000", Offset: 20}, 30},
		"in a purged file":         {5, position.Place{Server: "a", File: "b.999998", Offset: 20}, 150},
		"caught up, without place": {9, position.Place{}, 0},
		"without place":            {5, position.Place{}, unknown},
		"on another server":        {5, position.Place{Server: "b", File: "b.999999", Offset: 70}, unknown},
		"past the file's end":      {5, position.Place{Server: "a", File: "b.999999", Offset: 101}, unknown},
		"past the last file":       {5, position.Place{Server: "a", File: "b.1000001"}, unknown},
		"ahead of the server":      {10, position.Place{Server: "a", File: "b.999999", Offset: 70}, unknown},
	} {
		got := unknown
		if n := s.unread(position.Position{Done: upTo(c.done), Place: c.place}); n != nil {
			got = int(*n)
		}
		if got != c.want {
			t.Errorf("%s: %d bytes are unread, want %d", name, got, c.want)
		}
	}
}

func TestRetentionUsedIsTheClosestLimit(t *testing.T) {
	u := api.Unread{Sequence: 61, AgeSeconds: 10} // half of the stream is from here on
	for _, c := range []struct {
		limits api.Stream
		want   float64
	}{
		{api.Stream{}, 0},
		{api.Stream{MaxAgeSeconds: 100}, 0.1},
		{api.Stream{MaxAgeSeconds: 5}, 1},
		{api.Stream{MaxAgeSeconds: 100, MaxBytes: 1000}, 0.4},
		{api.Stream{MaxBytes: 1000, MaxMessages: 80}, 0.5},
		{api.Stream{MaxAgeSeconds: 100, MaxBytes: 1000, DiscardsNew: true}, 0.1},
	} {
		s := c.limits
		s.Bytes, s.Messages, s.FirstSequence, s.LastSequence = 800, 80, 21, 100
		if got := retentionUsed(s, u, 10); got != c.want {
			t.Errorf("with %+v, %v is used, want %v", c.limits, got, c.want)
		}
	}
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

func TestConsumers(t *testing.T) {
	for name, start := range map[string]func(rig.T, ...string) *rig.NATSServers{"new NATS": rig.NATS, "old NATS": rig.OldNATS} {
		t.Run(name, func(t *testing.T) { testConsumers(t, start(t)) })
	}
}

func testConsumers(t *testing.T, server *rig.NATSServers) {
	ctx, js := t.Context(), server.JetStream(t)
	stream := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: "BINLOG_e", Subjects: []string{"binlog.e.>", "binlogd.e.position"}}))(t)
	const record, orders, users = "binlogd.e.position", "binlog.e.shop.orders.insert", "binlog.e.shop.users.insert"
	for _, subject := range []string{record, orders, users, orders, users, record} {
		must(js.Publish(ctx, subject, nil))(t)
	}
	type config = jetstream.ConsumerConfig
	cases := map[string]struct {
		config          config
		fetch           int
		ack             []uint64
		backlog, oldest uint64
	}{
		"unfiltered":        {config{}, 0, nil, 6, 2},
		"only-records-left": {config{}, 5, []uint64{1, 2, 3, 4, 5}, 1, 0},
		"records":           {config{FilterSubject: "binlogd.>"}, 0, nil, 2, 0},
		"table":             {config{FilterSubject: "*.*.shop.users.*"}, 0, nil, 2, 3},
		"tables":            {config{FilterSubjects: []string{users, orders}}, 0, nil, 4, 2},
		"unacknowledged":    {config{FilterSubject: "binlog.>"}, 3, []uint64{2, 4}, 2, 3},
		"done":              {config{FilterSubject: orders}, 2, []uint64{2, 4}, 0, 0},
		"no-acks":           {config{FilterSubject: "binlog.e.>", AckPolicy: jetstream.AckNonePolicy}, 2, nil, 2, 4},
		"late":              {config{FilterSubject: users, DeliverPolicy: jetstream.DeliverLastPolicy}, 0, nil, 1, 5},
		"late-and-holding":  {config{FilterSubject: users, DeliverPolicy: jetstream.DeliverLastPolicy}, 1, nil, 1, 5},
	}
	for name, c := range cases {
		c.config.Durable = name
		consumer := must(stream.CreateConsumer(ctx, c.config))(t)
		for range c.fetch {
			if msg := must(consumer.Next())(t); slices.Contains(c.ack, must(msg.Metadata())(t).Sequence.Stream) {
				must(0, msg.DoubleAck(ctx))(t)
			}
		}
	}
	must(stream.CreateConsumer(ctx, config{Name: "ephemeral", InactiveThreshold: rig.Patience}))(t)
	for i := range maxConsumers { // with nothing to read, and first by name
		must(stream.CreateConsumer(ctx, config{Durable: fmt.Sprint("a", i), DeliverPolicy: jetstream.DeliverNewPolicy, MemoryStorage: true}))(t)
	}

	_, all, err := Stream(ctx, js, "e", &History{})
	if err != nil || all.Total != len(cases)+maxConsumers || len(all.List) != maxConsumers {
		t.Fatalf("got %+v and %v, want %d of %d consumers", all, err, maxConsumers, len(cases)+maxConsumers)
	}
	for name, want := range cases {
		i := slices.IndexFunc(all.List, func(c api.Consumer) bool { return c.Name == name })
		if i < 0 {
			if want.backlog > 0 {
				t.Errorf("%s is behind, and yet left out", name)
			}
		} else if c := all.List[i]; c.Backlog != want.backlog || c.Oldest.Sequence != want.oldest ||
			(c.Oldest.AgeSeconds > 0) != (want.oldest > 0) {
			t.Errorf("%s has a backlog of %d from %+v, want %d from sequence %d", name, c.Backlog, *c.Oldest, want.backlog, want.oldest)
		}
	}
}
