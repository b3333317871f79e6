package test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/pkg/handler"
)

func TestFindSaysWhyThereIsNoChange(t *testing.T) {
	t.Parallel()
	base := shared.newFixture(t, "find")
	f := startFinder(t, base, rig.Settings{"tables.exclude": base.db + ".secret", "shape.omit_ops": base.db + ".orders.update"})
	f.exec(t, "CREATE TABLE orders (id INT PRIMARY KEY, v TEXT)", "INSERT orders VALUES (1, 'a')", "UPDATE orders SET v = 'b'")

	first := f.expect(t, "insert1:a", "orders", "1")
	requireRemark(t, first.Reasons, "omitted", ": update.")
	requireRemark(t, first.Notes, "unconfirmed", "binlogd status")
	requireRemark(t, f.find(t, 1, "secret", "1").Reasons, "unselected", "except "+f.db+".secret")
	requireRemark(t, f.find(t, 1, "Order", "1").Reasons, "no_events", "Did you mean "+f.db+".orders?")
	none := f.find(t, 1, "orders", "2")
	requireRemark(t, none.Reasons, "no_match", "has id = 2")
	requireRemark(t, none.Reasons, "began", "snapshot")
	requireRemark(t, none.Reasons, "unconfirmed", "binlogd status")

	f.exec(t, "DELETE FROM orders")
	between := first.Changes[0].Stored.Add(time.Microsecond).Format(time.RFC3339Nano)
	f.expect(t, "delete1", "orders", "1", "--since", between)
	if !f.mysql.MariaDB { // whose commit times are whole seconds
		// The insert was stored after this time, but committed at it.
		f.expect(t, "insert1:a", "orders", "1", "--until", first.Changes[0].Time.Format(time.RFC3339Nano))
		early := f.find(t, 1, "orders", "2", "--until", first.Changes[0].Time.Format(time.RFC3339Nano))
		requireRemark(t, early.Reasons, "no_match", "None of 2 messages") // the CREATE and the insert
	}
	requireRemark(t, f.find(t, 1, "orders", "1", "--until", "1h").Reasons, "window", "committed after")

	stream, err := f.nats.JetStream(t).Stream(t.Context(), event.StreamName(f.Name))
	orFatal(t, err)
	orFatal(t, stream.Purge(t.Context(), jetstream.WithPurgeSequence(first.Changes[0].Sequence+1)))
	requireRemark(t, f.find(t, 1, "orders", "2").Reasons, "expired", "reaches back only to")

	f.replica.Post(t, "/v1/disconnect", `{"reason": "upgrade"}`)
	requireRemark(t, f.find(t, 1, "orders", "2").Reasons, "disconnected", "upgrade")
	f.replica.Post(t, "/v1/connect", `{}`)
	f.replica.Await(t, api.Streaming)
	stopCleanly(t, f.replica)
	down := f.find(t, 0, "orders", "1", "--admin", f.replica.URL)
	requireRemark(t, down.Notes, "status", "No replica")
}

func TestFindTellsOfAHalt(t *testing.T) {
	t.Parallel()
	f := startFinder(t, shared.newFixture(t, "find"), rig.Settings{"nats.partitions": "2"})
	f.exec(t, "CREATE TABLE orders (id INT PRIMARY KEY DEFAULT 2, v TEXT)", "INSERT orders VALUES (1, 'a')")
	f.mysql.Exec(t, "SET binlog_row_image = MINIMAL", "INSERT "+f.db+".orders (v) VALUES ('b')", "SET binlog_row_image = FULL")
	f.replica.Await(t, api.Halted)
	f.login = f.Settings // which lead to the replica through etcd
	requireRemark(t, f.find(t, 1, "orders", "2").Reasons, "halted", "without all of its key")
}

func TestFindShowsWhereALibraryIsStuck(t *testing.T) {
	t.Parallel()
	f := startFinder(t, shared.newFixture(t, "find"), nil)
	f.exec(t, "CREATE TABLE orders (id INT PRIMARY KEY, v TEXT)", "INSERT orders VALUES (1, 'a')", "UPDATE orders SET v = 'b'",
		"DELETE FROM orders", "INSERT orders VALUES (1, 'c')")
	type order struct{ ID int }
	js := f.nats.JetStream(t)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() {
		_ = handler.Run(t.Context(), js, handler.Config{Env: f.Name, Name: "billing"}, handler.Table[order]{
			Pattern:  f.db + ".orders",
			OnInsert: func(context.Context, handler.Event, order) error { return nil },
			OnDelete: func(context.Context, handler.Event, order) error { return errors.New("refused") },
		})
	})
	want := regexp.MustCompile(`^insert \[{billing passed}] update \[] delete \[{billing (pending|delivered)}] insert \[{billing pending}] $`)
	rig.Eventually(t, "the consumer to get stuck", func() error {
		var got string
		for _, c := range f.find(t, 0, "orders", "1").Changes {
			got += fmt.Sprint(c.Op, " ", c.Consumers, " ")
		}
		if !want.MatchString(got) {
			return errors.New(got)
		}
		return nil
	})
}

// The durables are made by hand, so that each is in a known state.
func TestFindSaysHowFarConsumersHaveGot(t *testing.T) {
	t.Parallel()
	older := regexp.MustCompile(`(?m)^.*(CONSUMER\.LIST|STREAM\.MSG\.GET)\.BINLOG_e".*$`)
	users := rig.NATSUsers(t, "e", "")
	permissions := regexp.MustCompile(`(?s)CONSUMER = {.*?\n}\n`).FindString(users)
	broker := rig.NATS(t, "OLD_"+older.ReplaceAllString(permissions, "")+
		strings.Replace(users, "users: [", "users: [{user: old, password: x, permissions: $OLD_CONSUMER}, ", 1))
	ctx, js := t.Context(), broker.JetStream(t)
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "BINLOG_e", Subjects: []string{"binlog.e.>", "binlogd.e.>"}})
	orFatal(t, err)
	for i, op := range []string{event.Insert, event.Update, event.Delete} {
		body := fmt.Sprintf(`{"id":"1@bin.000002:%d/shop.orders/1","key":{"id":7}}`, 100+i)
		orFatal(t, errorOf(js.Publish(ctx, "binlog.e.shop.orders."+op, []byte(body))))
	}
	durable := func(name string, c jetstream.ConsumerConfig, take, ack int) {
		c.Durable = name
		consumer, err := stream.CreateConsumer(ctx, c)
		orFatal(t, err)
		for i := range take {
			msg, err := consumer.Next(jetstream.FetchMaxWait(rig.Patience))
			orFatal(t, err)
			if i < ack {
				orFatal(t, msg.DoubleAck(ctx))
			}
		}
	}
	with := func(key, value string) jetstream.ConsumerConfig {
		return jetstream.ConsumerConfig{Metadata: map[string]string{key: value}}
	}
	durable("busy", jetstream.ConsumerConfig{}, 2, 1)
	durable("claims", with(protocol.ClaimsKey, `["update shop.*","delete shop.other"]`), 3, 3)
	anew := with(bookmark.Key, bookmark.Bookmark{
		ID: "x", Began: 2, Gap: &bookmark.Gap{Cause: bookmark.DurableRecreated, First: 2, Last: 2},
	}.Encode())
	anew.DeliverPolicy, anew.OptStartSeq = jetstream.DeliverByStartSequencePolicy, 3
	durable("gap", anew, 1, 1)
	// What is left between removed messages is not lost.
	durable("holes", with(bookmark.Key, bookmark.Bookmark{
		ID: "x", Gap: &bookmark.Gap{Cause: bookmark.Removed, First: 1, Last: 3, Accepted: true},
	}.Encode()), 2, 2)
	durable("new", jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverNewPolicy, FilterSubject: "binlog.e.*.*.delete"}, 0, 0)
	durable("other", jetstream.ConsumerConfig{FilterSubject: "binlog.e.shop.other.>"}, 0, 0)
	durable("skips", with(protocol.SkipsKey, `[{"sequence":1,"id":"1@bin.000002:100/shop.orders/1"}]`), 2, 2)

	find := func(user, timeout string) (h api.RowHistory) {
		login := rig.Settings{"env": "e", "nats.url": broker.URL(), "nats.user": user, "nats.password": "x", "nats.timeout": timeout}
		orFatal(t, json.Unmarshal([]byte(invoke(t, login, "find", "shop.orders", "7", "--json").exit(0, "")), &h))
		return h
	}
	var got string
	for _, c := range find("consumer", "30s").Changes {
		got += fmt.Sprintln(c.Position, c.Consumers)
	}
	const want = "bin.000002:100 [{busy passed} {gap began_after} {holes passed} {skips skipped}]\n" +
		"bin.000002:101 [{busy delivered} {claims passed} {gap lost} {holes passed} {skips passed}]\n" +
		"bin.000002:102 [{busy pending} {gap passed} {holes pending} {new began_after} {skips pending}]\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
	broker.RequireNoRefusal(t)
	if info, err := stream.Info(ctx); err != nil || info.State.Consumers != 7 {
		t.Errorf("find has left consumers behind: %+v, %v", info, err)
	}

	h := find("old", "3s")
	if len(h.Changes) != 3 || h.Changes[0].Consumers != nil {
		t.Errorf("without the permission to list consumers, the changes are %+v", h.Changes)
	}
	requireRemark(t, h.Notes, "consumers", "$JS.API.CONSUMER.LIST.BINLOG_e")
}
