//go:build interop

package interop

import (
	"net/http"
	"sync"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestExamplesAtGaps(t *testing.T) {
	t.Parallel()
	// The stories mostly wait, so all run at once whatever -parallel says.
	var wg sync.WaitGroup
	for name, story := range map[string]func(*testing.T, *exampleShop){
		"no false alarm": noFalseAlarm, "removed messages": removedMessages, "made anew": madeAnew,
	} {
		wg.Go(func() { t.Run(name, func(t *testing.T) { story(t, newExampleShop(t)) }) })
	}
	wg.Wait()
}

func noFalseAlarm(t *testing.T, s *exampleShop) {
	t.Log("a first start on a stream that has dropped messages, at its front and in its middle")
	s.purgeThrough(t, s.order(t, 1))
	s.order(t, 2)
	s.other(t)
	s.order(t, 3)
	check(t, s.stream.Purge(t.Context(), jetstream.WithPurgeSubject(event.Subject(envName, "shop", "other", event.Insert))))
	s.start(t)
	s.start(t)
	s.accept(t, 2, 3)

	t.Log("the table is quiet while all else expires, and one instance sleeps through that")
	s.awaitBookmarks(t)
	s.each(func(c *exampleConsumer) {
		// With both waiting for events, neither is frozen before it has a bookmark or with an event in hand.
		consumer, err := s.stream.Consumer(t.Context(), c.durable())
		check(t, err)
		awaitConsumer(t, consumer, "both instances to wait", func(i *jetstream.ConsumerInfo) bool {
			return i.NumWaiting == 2 && i.NumAckPending == 0
		})
		c.running[0].Freeze(t)
	})
	s.other(t)
	s.replica.Stop(t) // so that no record comes and expires between two checks
	s.awaitBookmarks(t)
	s.expireAll(t)
	s.replica.Start(t)
	s.each(func(c *exampleConsumer) {
		c.running[1].Stop(t)
		c.running = c.running[:1]
		c.running[0].Thaw(t)
	})
	s.order(t, 4)
	s.accept(t, 4)

	t.Log("what came before a stop goes during it")
	last := s.other(t)
	s.stop(t)
	s.purgeThrough(t, last)
	s.order(t, 5)
	s.start(t)
	s.accept(t, 5)
	s.stop(t)

	t.Log("a durable without a bookmark, as the released examples make it, whose place the stream has left behind")
	s.each(func(c *exampleConsumer) {
		config := s.durable(t, c).Config
		config.Metadata = nil
		_, err := s.stream.UpdateConsumer(t.Context(), config)
		check(t, err)
	})
	s.purgeThrough(t, s.other(t))
	s.order(t, 6)
	s.start(t)
	s.accept(t, 6)

	t.Log("an operation of a later release is passed over, but not an event in another format")
	s.replica.Stop(t)
	_, err := s.js.Publish(t.Context(), event.Subject(envName, "shop", "orders", "merge"), []byte(`{"op": "merge", "object": 1}`))
	check(t, err)
	s.replica.Start(t)
	s.order(t, 7)
	s.accept(t, 7)
	s.replica.Stop(t)
	s.replica.Set(rig.Settings{"nats.format": "debezium"})
	s.replica.Start(t)
	s.mysql.Exec(t, "INSERT shop.orders VALUES (8, 1, '')")
	s.each(func(c *exampleConsumer) { awaitLog(t, c.running[0], 0, "set nats.format to binlogd") })
	s.stop(t)
}

func removedMessages(t *testing.T, s *exampleShop) {
	s.start(t)
	s.order(t, 1)
	s.accept(t, 1)
	s.stop(t)

	t.Log("an event expires during a stop")
	lost := s.order(t, 2)
	s.expireAll(t)
	s.order(t, 3)
	s.start(t)
	s.requireRemoved(t, lost)
	s.restartAndAccept(t)
	s.accept(t, 3)
	s.stop(t)

	t.Log("the table's subject is purged, and ACCEPT_GAP is still set from before")
	s.other(t)
	lost = s.order(t, 4)
	check(t, s.stream.Purge(t.Context(), jetstream.WithPurgeSubject(event.Subject(envName, "shop", "orders", event.Insert))))
	s.start(t)
	s.requireRemoved(t, lost)
	s.restartAndAccept(t)
	s.order(t, 5)
	s.accept(t, 5)
	s.awaitBookmarks(t)

	t.Log("a limit drops an event while the one before it is being handled, by an instance that has accepted a gap")
	s.order(t, 6)
	var answers []chan<- int
	s.each(func(c *exampleConsumer) { answers = append(answers, c.index.hold(t, put("6", "1.00", ""))) })
	lost = s.order(t, 7)
	s.order(t, 8)
	s.limit(t, func(config *jetstream.StreamConfig) { config.MaxMsgs = 1 }, lost)
	for _, answer := range answers {
		answer <- http.StatusNoContent
	}
	s.requireRemoved(t, lost)

	t.Log("the gap grows before it is accepted, and a failing event is purged under two instances")
	s.purgeThrough(t, s.other(t))
	s.restartAndAccept(t)
	s.awaitBookmarks(t)
	s.stop(t)
	s.start(t)
	s.start(t)
	lost = s.order(t, 9)
	answers = nil
	s.each(func(c *exampleConsumer) { answers = append(answers, c.index.hold(t, put("9", "1.00", ""))) })
	s.purgeThrough(t, lost)
	for _, answer := range answers {
		answer <- http.StatusInternalServerError
	}
	s.requireRemoved(t, lost)
}

func madeAnew(t *testing.T, s *exampleShop) {
	s.start(t)
	handled := s.order(t, 1)
	s.accept(t, 1)
	s.awaitBookmarks(t)

	t.Log("a restart of NATS makes nothing anew")
	s.servers.Stop(t)
	s.servers.Start(t)
	s.order(t, 2)
	s.accept(t, 2)
	s.awaitBookmarks(t)

	t.Log("the durable is deleted")
	s.each(func(c *exampleConsumer) { check(t, s.stream.DeleteConsumer(t.Context(), c.durable())) })
	s.requireGap(t, anewPattern, func(named []uint64) bool { return named[0] > handled })
	s.restartAndAccept(t)
	s.accept(t, 1, 2)
	s.awaitBookmarks(t)

	t.Log("the stream and the durable are new before the instance looks again")
	s.each(func(c *exampleConsumer) { c.running[0].Freeze(t) })
	var configs []jetstream.ConsumerConfig
	s.each(func(c *exampleConsumer) { configs = append(configs, s.durable(t, c).Config) })
	s.replica.Stop(t)
	check(t, s.js.DeleteStream(t.Context(), event.StreamName(envName)))
	_, err := s.js.CreateStream(t.Context(), s.stream.CachedInfo().Config)
	check(t, err)
	for _, config := range configs {
		config.Metadata = nil
		_, err := s.stream.CreateConsumer(t.Context(), config)
		check(t, err)
	}
	s.replica.Start(t)
	s.order(t, 3)
	s.each(func(c *exampleConsumer) { c.running[0].Thaw(t) })
	s.requireGap(t, anewPattern, func(named []uint64) bool { return named[0] > handled })
	s.restartAndAccept(t)
	s.accept(t, 3)
	s.stop(t)

	t.Log("a durable that would not keep the order is refused")
	s.each(func(c *exampleConsumer) {
		config := s.durable(t, c).Config
		config.MaxAckPending = 2
		_, err := s.stream.UpdateConsumer(t.Context(), config)
		check(t, err)
	})
	s.start(t)
	s.each(func(c *exampleConsumer) {
		awaitLog(t, c.running[0], 0, "has another max_ack_pending than 1")
		if c.running[0].Wait(t) == 0 {
			t.Errorf("%s exits with 0", c.name)
		}
	})
}
