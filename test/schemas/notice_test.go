package schemas

import (
	"maps"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/object"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestNoticesAndBackfills(t *testing.T) {
	t.Parallel()
	env := newEnv(t, "notices", "CREATE TABLE a (id INT PRIMARY KEY, v LONGTEXT)",
		"CREATE TABLE b (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES a (id) ON UPDATE CASCADE)",
		"INSERT a VALUES (1, NULL), (2, REPEAT('x', 70000))")
	r := env.Start(t, "a")
	r.Await(t, api.Streaming)
	consumer, err := shared.nats.JetStream(t).CreateConsumer(t.Context(), event.StreamName(env.Name), jetstream.ConsumerConfig{
		Durable: "search", FilterSubjects: []string{event.NoticeSubjects(env.Name), event.BackfillSubjects(env.Name)},
	})
	check(t, err)
	shared.mysql.Exec(t, "USE notices", "UPDATE a SET id = 0 WHERE id = 1", "ALTER TABLE b ADD n INT DEFAULT 1")
	r.Post(t, "/v1/snapshots", `{"tables": ["notices.a"], "for": "search", "from": ["0"], "to": ["9"]}`)

	documents := map[string]*document{event.NoticeOp: load(t, noticeFile), event.BackfillOp: load(t, backfillFile)}
	seen := map[string]bool{}
	want := []string{"cascade", "object", "rows", "snapshot_begin", "snapshot_end", "stale"}
	for range want {
		m, err := consumer.Next(jetstream.FetchMaxWait(rig.Patience))
		check(t, err)
		topic, _ := event.ParseAnySubject(m.Subject())
		documents[topic.Op].requireOutput(t, "", m.Data())
		switch {
		case topic.Op == event.NoticeOp:
			seen[decode[event.Notice](t, m.Data()).Notice] = true
		case decode[event.Backfill](t, m.Data()).Object != nil:
			whole, err := object.Fetch(t.Context(), shared.nats.JetStream(t), *decode[event.Backfill](t, m.Data()).Object)
			check(t, err)
			documents[topic.Op].requireOutput(t, "", whole)
			seen["object"] = true
		default:
			seen["rows"] = true
		}
	}
	if got := slices.Sorted(maps.Keys(seen)); !slices.Equal(got, want) {
		t.Errorf("the messages are %q, want %q", got, want)
	}
}
