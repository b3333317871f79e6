package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestTailChoosesEvents(t *testing.T) {
	broker := rig.NATS(t)
	ctx, js := t.Context(), broker.JetStream(t)
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "BINLOG_e", Subjects: []string{"binlog.e.>"}})
	if err != nil {
		t.Fatal(err)
	}
	for i, subject := range []string{"a.insert", "a.update", "b.delete.1", "a.delete.0", "a.insert.1"} {
		body := fmt.Sprintf(`{"id":%q,"key":{"k":%d},"ts":%q}`, subject, i, time.Now().Format(time.RFC3339Nano))
		if _, err := js.Publish(ctx, "binlog.e.shop."+subject, []byte(body)); err != nil {
			t.Fatal(err)
		}
	}
	// These come after later ones, as when the position was set back. A column named ts is not the event's time.
	const ancient = "2001-01-01T00:00:00Z"
	for _, body := range []string{
		`{"id":"c.old","op":"insert","ts":"` + ancient + `","after":{"k":1,"ts":"2999-01-01T00:00:00Z"}}`,
		`{"id":"c.new","after":{"k":1,"ts":"` + ancient + `"},"source":{"ts_ms":32503680000000}}`,
		`{"id":"c.debezium","after":{"k":1,"ts":"2999-01-01T00:00:00Z"},"source":{"ts_ms":1000}}`,
	} {
		if _, err := js.Publish(ctx, "binlog.e.other.c.insert", []byte(body)); err != nil {
			t.Fatal(err)
		}
	}
	third, err := stream.GetMsg(ctx, 3)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"--since 1h --count 2", 0, "a.insert a.update"},
		{"--since " + third.Time.Format(time.RFC3339Nano) + " --count 2", 0, "b.delete.1 a.delete.0"},
		{"--all --op UPDATE,delete --count 2 shop.a", 0, "a.update a.delete.0"},
		{"--all --op insert --op ddl --count 2", 0, "a.insert a.insert.1"},
		{"--no-follow shop.b", 0, "b.delete.1"},
		{"--no-follow shop.none", 0, ""},
		{"--no-follow --env other", 1, "stream not found"},
		{"--since " + third.Time.Format(time.RFC3339Nano) + " --no-follow shop.*", 0, "b.delete.1 a.delete.0 a.insert.1"},
		{"--until " + third.Time.Format(time.RFC3339Nano), 0, "a.insert a.update b.delete.1 c.old c.debezium"},
		{"--all --op update --until " + time.Now().Add(time.Second).Format(time.RFC3339Nano), 0, "a.update"},
		{"--no-follow shop.a --key 1", 0, "a.update"},
		{"--no-follow shop.a --key 1 --key 2", 2, "is (k)"},
		{"--key 1", 2, "needs a table"},
		{"--key 1 shop.*", 2, "one table"},
		{"--since 1h --until 2h", 2, "before --since"},
		{"--op upsert", 2, "--op takes insert, update"},
		{"--since 10", 2, "--since takes"},
		{"--since=", 2, "--since takes"},
		{"--since 2999-01-01T00:00Z", 2, "in the future"},
		{"--since 1h --all", 2, "not both"},
	} {
		var stdout, stderr strings.Builder
		code := Program{Stdout: &stdout, Stderr: &stderr}.Main(ctx, strings.Fields("tail --json --env e --nats-url "+broker.URL()+" "+c.args))
		ids := strings.TrimSpace(regexp.MustCompile(`{"id":"(.*?)".*\n`).ReplaceAllString(stdout.String(), "$1 "))
		if code != c.code || code == 0 && ids != c.want || code != 0 && !strings.Contains(stderr.String(), c.want) {
			t.Errorf("%s: exit %d, printed %q and %q; want %d and %q", c.args, code, ids, &stderr, c.code, c.want)
		}
	}
}
