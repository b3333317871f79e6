package consumers

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

// stuckOnTwo makes a plain durable that has refused message 2.
func (f *fixture) stuckOnTwo(c jetstream.ConsumerConfig) (jetstream.Consumer, jetstream.Msg) {
	f.commit(1, 1, 1, 1)
	durable := f.plain(c)
	f.acknowledge(durable, 1)
	must(0, f.take(durable, 2).Nak())
	f.awaitDurable("have the message back", func(c *jetstream.ConsumerInfo) bool { return c.NumAckPending == 1 })
	return durable, f.take(durable, 2)
}

func (f *fixture) awaitReport() {
	f.Helper()
	f.awaitDurable("have a report", func(c *jetstream.ConsumerInfo) bool {
		s, ok := protocol.StuckOf(c)
		return ok && s.Batch == 0
	})
}

func TestAPlainConsumerIsListedAndSkippedOnAnyNATS(t *testing.T) {
	t.Parallel()
	for label, start := range map[string]func(rig.T, ...string) *rig.NATSServers{"present": rig.NATS, "old": rig.OldNATS} {
		t.Run(label, func(t *testing.T) {
			t.Parallel()
			f := fixtureOn(t, start(t, rig.NATSUsers(t, env, "")))
			durable, _ := f.stuckOnTwo(jetstream.ConsumerConfig{MaxAckPending: 1})
			if c := f.listed(); c.Backlog != 3 || c.Oldest.Sequence != 2 || c.Stuck == nil || c.Stuck.Sequence != 2 || !c.Running {
				t.Fatalf("it is listed as %+v", c)
			}
			list, _ := f.succeeds()
			f.requireIn(list, "2 (insert shop.t) since")

			f.fails("nothing was changed", "skip", name)
			stdout, stderr := f.succeeds("skip", name, "--yes", "--json")
			f.requireIn(stderr, `{"id":2,"note":"private"}`)
			f.requireIn(stdout, `"passed":true`, `"note":"private"`)
			f.acknowledge(durable, 3, 4)
			f.fails("is not stuck", "skip", name, "--yes")
			if label == "old" {
				f.fails("older than 2.14", "rewind", name, "1", "--yes")
			}
		})
	}
}

func TestOnlyTheOldestOfSeveralPendingEventsIsSkipped(t *testing.T) {
	t.Parallel()
	for _, policy := range []jetstream.AckPolicy{jetstream.AckExplicitPolicy, jetstream.AckAllPolicy} {
		t.Run(policy.String(), func(t *testing.T) {
			f := newFixture(t)
			config := must(f.stream.Info(t.Context())).Config
			config.AllowDirect = true // lookups then go to another subject
			must(f.js.UpdateStream(t.Context(), config))
			durable, _ := f.stuckOnTwo(jetstream.ConsumerConfig{AckPolicy: policy})
			f.take(durable, 3)
			_, stderr := f.succeeds("skip", name, "--yes")
			f.requireIn(stderr, "oldest of 2 events")
			if info := must(durable.Info(t.Context())); info.AckFloor.Stream != 2 || info.NumAckPending != 1 {
				t.Fatalf("the durable is %+v", info)
			}
		})
	}
}

func TestNothingIsSkippedIfTheConsumerMovesOnDuringTheQuestion(t *testing.T) {
	f := newFixture(t)
	durable, stuck := f.stuckOnTwo(jetstream.ConsumerConfig{MaxAckPending: 1})
	skip := f.converse("skip", name)
	skip.AwaitQuestion(t)
	must(0, stuck.DoubleAck(t.Context()))
	f.take(durable, 3)
	if _, stderr, code := skip.Answer("y"); code != 1 {
		t.Fatalf("it exits with %d: %s", code, stderr)
	} else {
		f.requireIn(stderr, "no longer stuck on event 2")
	}
	if info := must(durable.Info(t.Context())); info.AckFloor.Stream != 2 || info.NumAckPending != 1 {
		t.Fatalf("the durable is %+v", info)
	}
}

func TestEventsOfEitherFormatOrOfNoneAreShownAsText(t *testing.T) {
	f := newFixture(t)
	f.publish("g:1/shop.t/0", `{"op":"c","after":{"note":"a\u001b[2Jb"},"source":{"ts_ms":1000}}`)
	f.publish("", "\x1b[2J")
	durable := f.plain(jetstream.ConsumerConfig{MaxAckPending: 1})
	for i, want := range []string{`insert   shop.t  #1  {"note":"a\u001b[2Jb"}`, "which are not an event"} {
		must(0, f.take(durable, uint64(i+1)).Nak())
		f.take(durable, uint64(i+1))
		_, stderr := f.succeeds("skip", name, "--yes", "--json")
		f.requireIn(stderr, want)
	}
}

func TestTheFailingEventIsSkippedAndNotTheHead(t *testing.T) {
	f := newFixture(t)
	f.commit(1, 1, 1, 1, 1)
	f.start(f.js, handler.Config{Concurrency: 4}, f.table(failAt(3)))
	f.awaitReport()
	if s := f.listed().Stuck; s == nil || s.Sequence != 3 || !s.Reported {
		t.Fatalf("it is stuck on %+v", s)
	}
	stdout, _ := f.succeeds("skip", name, "--yes")
	f.requireIn(stdout, "has passed over event 3")
	f.awaitDurable("catch up", func(c *jetstream.ConsumerInfo) bool { return c.AckFloor.Stream == 5 })
	f.mu.Lock()
	slices.Sort(f.handled)
	f.handled = slices.Compact(f.handled) // those after it come again
	f.mu.Unlock()
	f.expect(1, 2, 4, 5)
}

func TestAHangingCallIsCalledOffAndSkipped(t *testing.T) {
	f := newFixture(t)
	f.commit(1, 1, 1, 1, 1)
	f.start(f.js, handler.Config{}, f.table(func(ctx context.Context, id int) error {
		if id == 3 {
			<-ctx.Done()
		}
		return ctx.Err()
	}))
	f.awaitReport()
	f.succeeds("skip", name, "--yes")
	f.expect(1, 2, 4, 5)
}

func TestATransactionThatIsTooLargeIsSkippedWhole(t *testing.T) {
	f := newFixture(t)
	f.commit(1, 6, 1)
	whole := f.transactions(300, failAt(0))
	_, result := f.start(f.js, handler.Config{}, whole)
	f.requireIn((<-result).Error(), "more than 300 bytes")
	stdout, stderr := f.succeeds("skip", name, "--yes")
	f.requireIn(stderr, "no instance running", "every event of g:2")
	f.requireIn(stdout, "The next instance of app passes over the transaction g:2")
	list, _ := f.succeeds()
	f.requireIn(list, "to be skipped")
	f.start(f.js, handler.Config{}, whole)
	f.expect(1, 8)
}

func TestAGapIsListedAndCannotBeSkipped(t *testing.T) {
	f := newFixture(t)
	f.commit(1)
	stop, _ := f.start(f.js, handler.Config{}, f.table(failAt(0)))
	f.expect(1)
	stop()
	f.commit(1, 1, 1)
	must(0, f.stream.Purge(t.Context(), jetstream.WithPurgeSequence(4)))
	rig.Eventually(t, "the last pull to expire", func() error {
		if loss := f.listed().Loss; loss == nil || loss.FirstSequence != 2 || loss.LastSequence != 3 {
			return errors.New("the loss is not listed")
		}
		return nil
	})
	f.fails("no instance runs", "skip", name, "--yes")
	_, result := f.start(f.js, handler.Config{}, f.table(failAt(0)))
	f.requireIn((<-result).Error(), "may have lost events")
	list, _ := f.succeeds()
	f.requireIn(list, "2 to 3 (removed), which has stopped it")
	f.fails("stopped at a gap", "skip", name, "--yes")
	f.fails("stopped at a gap", "rewind", name, "4", "--yes")
}

func TestAMissingPermissionIsNamed(t *testing.T) {
	t.Parallel()
	users := regexp.MustCompile(`".*CONSUMER\.(LIST|RESET).*"`).ReplaceAllString(rig.NATSUsers(t, env, ""), "")
	f := fixtureOn(t, rig.NATS(t, users))
	f.commit(1)
	f.acknowledge(f.plain(jetstream.ConsumerConfig{}), 1)
	f.fails(`"$JS.API.CONSUMER.LIST.BINLOG_test"`)
	f.fails(`"$JS.API.CONSUMER.RESET.BINLOG_test.app"`, "rewind", name, "1", "--yes")
}
