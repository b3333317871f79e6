package test

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// A plain durable has no bookmark, so only a leader that was watching can know what it has lost.
func TestALossThatALeaderHasSeenOutlastsIt(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "lost").steady()
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	stream, err := f.nats.JetStream(t).Stream(t.Context(), event.StreamName(f.Name))
	must(t, err)
	plain := jetstream.ConsumerConfig{Durable: "plain", FilterSubject: event.Subjects(f.Name)}
	must(t, errorOf(stream.CreateConsumer(t.Context(), plain)))
	f.ledger.Insert(t, 2)
	unread := awaitConsumer(t, r, "have unread events", func(c api.Consumer) bool { return c.Oldest != nil && c.Oldest.Sequence > 0 })
	must(t, stream.Purge(t.Context(), jetstream.WithPurgeSubject(plain.FilterSubject)))
	hasLost := func(c api.Consumer) bool { return c.Loss != nil && c.Loss.FirstSequence == unread.Oldest.Sequence }
	awaitConsumer(t, r, "have lost them", hasLost)

	stopCleanly(t, r)
	if out := invoke(t, f.Settings, "consumers").exit(0, "Losses that only the leader sees are not shown"); out == "" {
		t.Error("without a replica, nothing is listed")
	}
	r = f.Start(t, "b")
	awaitConsumer(t, r, "have lost them still", hasLost)
	var listed api.Consumers
	must(t, json.Unmarshal([]byte(invoke(t, f.Settings, "consumers", "--json").exit(0, "")), &listed))
	if len(listed.List) != 1 || !hasLost(listed.List[0]) {
		t.Errorf("the command lists %+v", listed.List)
	}

	must(t, stream.DeleteConsumer(t.Context(), plain.Durable))
	must(t, errorOf(stream.CreateConsumer(t.Context(), plain)))
	awaitConsumer(t, r, "be new, and have lost nothing", func(c api.Consumer) bool { return c.Loss == nil })
}

// awaitConsumer is for a stream with one durable.
func awaitConsumer(t *testing.T, r *rig.Replica, what string, ok func(api.Consumer) bool) (c api.Consumer) {
	t.Helper()
	rig.Eventually(t, "the consumer to "+what, func() error {
		var a api.Activity
		_, body := r.Request(t, "GET", "/v1/activity", "")
		must(t, json.Unmarshal(body, &a))
		if a.Consumers == nil || len(a.Consumers.List) != 1 {
			return errors.New("it is not measured")
		}
		c = a.Consumers.List[0]
		if !ok(c) {
			return fmt.Errorf("it is %+v", c)
		}
		return nil
	})
	return c
}
