package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestFiguresStayBoundedWithManyConsumers(t *testing.T) {
	t.Parallel()
	const consumers, listed = 300, 100 // NATS lists 256 to a page
	f := shared.newFixture(t, "many").steady()
	f.Plain = true
	f.mysql.Exec(t, "CREATE TABLE "+f.db+".big (v LONGTEXT)")
	a, b := f.startPair(t)
	f.insertBig(t, 900_000)
	f.stream.AwaitCount(t, 1)
	lookups, err := f.nats.Conn(t).SubscribeSync("$JS.API.STREAM.MSG.GET." + event.StreamName(f.Name))
	must(t, err)
	stream := f.handle(t)
	for i := range consumers {
		config := jetstream.ConsumerConfig{Durable: fmt.Sprintf("%0200d", i), MemoryStorage: true}
		must(t, errorOf(stream.CreateConsumer(t.Context(), config)))
	}

	// The standby has the figures from the leader, in one message.
	rig.Eventually(t, "the standby to tell of all consumers", func() error {
		var activity api.Activity
		_, body := b.Request(t, http.MethodGet, "/v1/activity", "")
		must(t, json.Unmarshal(body, &activity))
		c := activity.Consumers
		if c == nil || c.Total != consumers || len(c.List) != listed || c.List[listed-1].Oldest == nil {
			return fmt.Errorf("it says %.500s", body)
		}
		return nil
	})
	if n := len(a.Metrics(t)["binlogd_consumer_oldest_unread_age_seconds"]); n != listed {
		t.Errorf("%d series for %d consumers", n, consumers)
	}
	// Each lookup brings the whole event.
	if n, _, _ := lookups.Pending(); n >= listed {
		t.Errorf("one event was fetched %d times", n)
	}
}
