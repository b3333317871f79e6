//go:build interop

package libraries

import (
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

func TestAFailedChangeComesAgainBeforeAnyOther(t *testing.T) {
	eachPair(t, func(t *testing.T, first, second library) {
		f := newFixture(t)
		f.insert(t, "t", 1, 2, 3)
		f.start(t, first, f.on(wire.Table, "t"))
		f.start(t, second, f.on(wire.Table, "t"))
		f.accept(t, "insert t 1=x")
		for range 3 {
			c := f.hold(t, "insert t 2=x")
			f.awaitPull(t)
			c.fail()
		}
		f.accept(t, "insert t 2=x", "insert t 3=x")
		f.awaitDone(t)
	})
}

func TestEachAttemptIsReported(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.insert(t, "t", 1)
		f.config.OnAttempt = true
		f.start(t, l, f.on(wire.Table, "t"))
		f.hold(t, "insert t 1=x").fail()
		calls := f.accept(t, "attempt: insert t", "insert t 1=x", "attempt: insert t")
		if failed, done := calls[0], calls[2]; failed.Attempt != 1 || failed.Text != refusal || done.Attempt != 2 || done.Text != "" {
			t.Errorf("the attempts are %+v and %+v", failed.Call, done.Call)
		}
		f.awaitDone(t)
	})
}

func TestAChangeIsGivenUpOnlyIfTheProgramTakesIt(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.insert(t, "t", 1, 2, 3)
		f.config.MaxAttempts = 2
		useUp := func() {
			for range f.config.MaxAttempts {
				f.hold(t, "insert t 2=x").fail()
			}
		}

		in := f.start(t, l, f.on(wire.Table, "t"))
		f.accept(t, "insert t 1=x")
		useUp()
		f.awaitFailure(t, in, refusal)

		f.config.OnGiveUp = true
		in = f.start(t, l, f.on(wire.Table, "t"))
		useUp()
		f.hold(t, "give up: insert t").fail()
		f.awaitFailure(t, in, refusal)

		f.start(t, l, f.on(wire.Table, "t"))
		useUp()
		givenUp := f.accept(t, "give up: insert t", "insert t 3=x")[0]
		if id := fmt.Sprint(givenUp.Changes[0].Key["id"]); id != "2" || !strings.Contains(givenUp.Text, refusal) {
			t.Errorf("row %s is given up for %q", id, givenUp.Text)
		}
		f.awaitDone(t)
	})
}

func TestARowThatDoesNotFitFailsAndNamesItsColumn(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		misfits := []struct{ table, columns, values, column string }{
			{"huge", "id BIGINT UNSIGNED, note TEXT", "18446744073709551615, 'private'", "id"},
			{"fraction", "id DECIMAL(12, 2), note TEXT", "86753091.25, 'private'", "id"},
			{"word", "id TEXT, note TEXT", "'private', 'private'", "id"},
			{"unset", "id BIGINT, note TEXT", "NULL, 'private'", "id"},
			{"renamed", "id BIGINT, remark TEXT", "1, 'private'", "note"},
		}
		values := regexp.MustCompile(`private|18446744073709551615|86753091`)
		f := prepare(t)
		for _, m := range misfits {
			f.exec(t, fmt.Sprintf("CREATE TABLE %s (%s)", m.table, m.columns))
		}
		f.publish(t)
		f.config.MaxAttempts, f.config.OnGiveUp = 2, true
		in := f.start(t, l, f.on(wire.Table, "*"))
		for _, m := range misfits {
			f.exec(t, fmt.Sprintf("INSERT %s VALUES (%s)", m.table, m.values))
			text := f.accept(t, "give up: insert "+m.table)[0].Text
			if !regexp.MustCompile(`(?i)\b`+m.column+`\b`).MatchString(text) || values.MatchString(text) {
				t.Errorf("the row of %s fails with %q, which must name the column %s and quote no value", m.table, text, m.column)
			}
		}
		f.insert(t, "t", 1)
		f.accept(t, "insert t 1=x")
		f.awaitDone(t)
		if log := in.Log(t); values.MatchString(log) || !strings.Contains(log, "renamed") {
			t.Error("the log must tell of the failures, and quote no value")
		}
	})
}

func TestADurableThatWouldBreakTheOrderIsRefusedAndLeftAlone(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.insert(t, "t", 1)
		for i, c := range []struct {
			config  jetstream.ConsumerConfig
			phrases []string
		}{
			{jetstream.ConsumerConfig{MaxAckPending: 2}, []string{"max_ack_pending", "overtake"}},
			{jetstream.ConsumerConfig{MaxAckPending: 1, MaxDeliver: 5}, []string{"max_deliver"}},
			{jetstream.ConsumerConfig{MaxAckPending: 1, InactiveThreshold: time.Hour}, []string{"inactive_threshold"}},
			{jetstream.ConsumerConfig{MaxAckPending: 1}, []string{"another program"}},
		} {
			f.config.Name = fmt.Sprint("theirs", i)
			c.config.Durable = f.config.Name
			durable, err := f.js.CreateConsumer(t.Context(), event.StreamName(f.Name), c.config)
			check(t, err)
			before := durable.CachedInfo().Config
			f.awaitFailure(t, f.start(t, l, f.on(wire.Table, "t")), c.phrases...)
			after, err := durable.Info(t.Context())
			check(t, err)
			if !reflect.DeepEqual(after.Config, before) || after.Delivered.Consumer != 0 {
				t.Errorf("the refused durable is now %+v", after)
			}
		}
	})
}

func TestAStreamInDebeziumsFormatIsRefused(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := prepare(t)
		f.Settings["nats.format"] = "debezium"
		f.publish(t)
		f.exec(t, fill("t", 1))
		f.awaitFailure(t, f.start(t, l, f.on(wire.Table, "t")), "Debezium")
	})
}
