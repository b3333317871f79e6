package handler_test

import (
	"context"
	"errors"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/handler"
)

func TestImportsNoMySQLEtcdOrServerCode(t *testing.T) {
	t.Parallel()
	out := must(exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "../...").Output())
	allowed := regexp.MustCompile(`^github.com/binlogd/binlogd/(pkg/[\w/]+|internal/(bookmark|filter|object|protocol|wait))$` +
		`|^github.com/(nats-io/(nats.go|nkeys|nuid)|klauspost/compress)|^golang.org/x/`)
	for _, path := range strings.Fields(string(out)) {
		if !allowed.MatchString(path) {
			t.Errorf("a consumer would compile %s", path)
		}
	}
	if !strings.Contains(string(out), "/pkg/handler") {
		t.Errorf("go list printed %q", out)
	}
}

func TestEachEventFindsItsFunction(t *testing.T) {
	f := newFixture(t)
	noteRow := func(_ context.Context, e handler.Event, r row) error { f.note(e.Op, e.Table, r.ID); return nil }
	noteEvent := func(_ context.Context, e handler.Event) error { f.note(e.Op, e.DB, e.Table); return nil }
	f.publish("shop.line%2Eitems.insert", `{"after":{"id":1}}`)
	f.publish("shop.line%2Eitems.read.7", `{"after":{"id":2}}`)
	f.publish("shop.line%2Eitems.update", `{"before":{"id":3},"after":{"other":1}}`)
	f.publish("shop.line%2Eitems.delete", `{"before":{"id":4}}`)
	f.publish("shop.line%2Eitems.truncate", `{}`)
	f.publish("shop.%.ddl", `{}`)
	f.publish("shop.other.insert", `{"after":{"id":5}}`)
	f.publish("crm.users.insert", `{"after":{"id":6}}`)
	f.publish("crm.log_1.read", `{"after":{"id":7}}`)
	f.publish("crm.log_1.insert", `{"after":{"id":8}}`)
	f.publish("crm.log_2.insert", `{"after":{"id":9}}`)
	f.start(f.js, handler.Table[row]{
		Pattern: "shop.`line.items`", OnInsert: noteRow, OnRead: noteRow, OnDelete: noteRow, OnTruncate: noteEvent, OnDDL: noteEvent,
		OnUpdate: func(ctx context.Context, e handler.Event, _, after row) error { return noteRow(ctx, e, after) },
	}, f.noting("crm.log_1"), inserts("crm.log_*", noteRow))
	f.expect("insert line.items 1", "read line.items 2", "update line.items 3", "delete line.items 4",
		"truncate shop line.items", "ddl shop", "8", "insert log_2 9")
}

func TestPartitionsAndSince(t *testing.T) {
	f := newFixture(t)
	f.publish("shop.t.insert.1", `{"after":{"id":1}}`)
	f.cfg.Partitions, f.cfg.Since = []int{2, 1}, time.Now()
	f.publish("shop.t.insert.0", `{"after":{"id":2}}`)
	f.publish("shop.t.insert.1", `{"after":{"id":3}}`)
	f.insert("t", 4)
	f.publish("shop.t.insert.2", `{"after":{"id":5}}`)
	f.start(f.js, inserts("*.t", func(_ context.Context, e handler.Event, r row) error {
		f.note(r.ID, "in", e.Partition)
		return nil
	}))
	f.expect("3 in 1", "5 in 2")
	f.awaitLog("without a partition")
	f.cfg.Partitions = []int{0}
	f.refused("is for the partitions [1 2], not [0]", f.cfg, f.noting("*.t"))
}

func TestAnObjectThatComesLateIsFetchedAgain(t *testing.T) {
	f := newFixture(t)
	bucket := must(f.js.CreateObjectStore(f.Context(), jetstream.ObjectStoreConfig{Bucket: f.stream()}))
	f.publish("shop.t.insert", `{"object":{"bucket":"`+f.stream()+`","name":"late"}}`)
	f.start(f.js, f.noting("shop.t"))
	f.awaitLog("gone from the object store")
	must(bucket.PutString(f.Context(), "late", `{"after":{"id":7}}`))
	f.expect("7")
}

func TestGivingUp(t *testing.T) {
	f := newFixture(t)
	f.cfg.MaxAttempts = 2
	f.publish("shop.t.insert", `{"after":{"id":"secret"}}`)
	f.publish("shop.t.insert", `not JSON`)
	f.publish("shop.t.insert", `{"object":{"bucket":"expired","name":"x"}}`)
	f.insert("t", 4)
	f.refused("gave up on event 1, insert of shop.t: the field ID", f.cfg, f.noting("shop.t"))
	f.cfg.OnGiveUp = func(context.Context, handler.Event, error) error { return errors.New("no room aside") }
	f.refused("event 1, insert of shop.t: no room aside", f.cfg, f.noting("shop.t"))
	f.cfg.OnGiveUp = func(_ context.Context, e handler.Event, _ error) error { f.note("skipped", e.Sequence); return nil }
	stop := f.start(f.js, f.noting("shop.t"))
	f.expect("skipped 1", "skipped 2", "skipped 3", "4")
	stop()
	if strings.Contains(f.log.String(), "secret") {
		t.Error("a row's value is in the log")
	}
}

func TestRefusals(t *testing.T) {
	f := newFixture(t)
	table := f.noting("shop.t")
	f.refused("Config.Name", handler.Config{Env: "e", Name: "a.b"}, table)
	f.refused("at least one Table", f.cfg)
	f.refused("write db.table", f.cfg, f.noting("shop"))
	f.refused("has no function", f.cfg, handler.Table[row]{Pattern: "shop.t"})
	f.refused("struct or a map", f.cfg, handler.Table[int]{Pattern: "shop.t"})
	for phrase, c := range map[string]jetstream.ConsumerConfig{
		"overtake":           {},
		"max_deliver":        {MaxAckPending: 1, MaxDeliver: 5},
		"inactive_threshold": {MaxAckPending: 1, InactiveThreshold: time.Hour},
		"backoff":            {MaxAckPending: 1, BackOff: []time.Duration{time.Minute}},
		"another program":    {MaxAckPending: 1},
	} {
		c.Durable = f.cfg.Name
		must(f.js.CreateConsumer(t.Context(), f.stream(), c))
		f.refused(phrase, f.cfg, table)
		must(0, f.js.DeleteConsumer(t.Context(), f.stream(), c.Durable))
	}
	f.publish("shop.t.insert", `{"before":null,"after":{"id":1},"source":{"db":"shop"},"op":"c","ts_ms":1}`)
	f.refused("Debezium's format", f.cfg, table)

	_, f.js = f.proxied()
	f.js.Conn().Close()
	f.refused("connection closed", f.cfg, table)
}
