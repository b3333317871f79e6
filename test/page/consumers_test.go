//go:build page

package page

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/pkg/event"
)

func (f *fixture) stream() jetstream.Stream {
	stream, err := f.nats.JetStream(f.t).Stream(f.t.Context(), event.StreamName(f.Name))
	if err != nil {
		f.t.Fatal(err)
	}
	return stream
}

// setGap makes or edits a durable whose bookmark has a gap, and is ahead of the stream so that it shows no other.
func (f *fixture) setGap(name string, gap bookmark.Gap) {
	config := jetstream.ConsumerConfig{
		Durable: name, FilterSubject: event.Subject(f.Name, "shop", "refunds", "insert"),
		Metadata: map[string]string{bookmark.Key: bookmark.Bookmark{ID: "id", Sequence: 1 << 32, Gap: &gap}.Encode()},
	}
	if _, err := f.stream().CreateOrUpdateConsumer(f.t.Context(), config); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) setLimits(edit func(*jetstream.StreamConfig)) {
	config := f.stream().CachedInfo().Config
	config.MaxAge, config.MaxBytes, config.MaxMsgs = 0, -1, -1
	edit(&config)
	if _, err := f.nats.JetStream(f.t).UpdateStream(f.t.Context(), config); err != nil {
		f.t.Fatal(err)
	}
}

// newBacklog returns a page on which the consumer search-index has 200 events to read.
func newBacklog(t *testing.T) *fixture {
	f := newFixture(t)
	a := f.Start(t, "replica-a")
	a.Await(t, api.Streaming)
	f.addConsumer("search-index", event.Subject(f.Name, "shop", "orders", "insert"))
	f.mysql.Exec(t, "CREATE TABLE shop.orders (id SERIAL PRIMARY KEY)", "INSERT INTO shop.orders VALUES ()"+strings.Repeat(", ()", 199))
	f.open(a.URL)
	f.matches("#consumers", `search-index\s+200\s`)
	if warnings := f.visible("#warnings"); warnings != api.NoStandby {
		t.Fatalf("the page warns already: %q", warnings)
	}
	return f
}

func TestPageShowsAConsumerThatWillSoonLoseEvents(t *testing.T) {
	t.Parallel()
	f := newBacklog(t)
	seesShare := func(pattern string) {
		t.Helper()
		f.matches("#warnings", `^Consumer search-index will soon lose events\. .* `+pattern+` of the stream’s retention`)
		f.matches("#consumers", `search-index\s+`+pattern+` of retention used`)
	}
	f.setLimits(func(c *jetstream.StreamConfig) { c.MaxMsgs = 250 })
	seesShare(`8[0-4]%`)
	f.inspect("soon")

	size := f.stream().CachedInfo().State.Bytes
	f.setLimits(func(c *jetstream.StreamConfig) { c.MaxBytes = int64(size * 105 / 100) })
	seesShare(`9\d%`)

	f.setLimits(func(*jetstream.StreamConfig) {})
	f.until(`!/retention/.test(document.body.innerText)`)

	// The last quarter of this limit spans several measurements.
	f.setLimits(func(c *jetstream.StreamConfig) { c.MaxAge, c.Duplicates = time.Minute, time.Minute })
	seesShare(`\d+%`)
	f.sees("#warnings", "Consumer search-index has lost events.")
}

func TestPageShowsConsumersThatHaveLostEvents(t *testing.T) {
	t.Parallel()
	f := newBacklog(t)
	now := time.Now()
	gap := bookmark.Gap{Cause: bookmark.Removed, First: 1200, Last: 3400, After: now.Add(-time.Hour), Before: now, Found: now}
	f.setGap("billing", gap)
	f.setGap("audit", bookmark.Gap{Cause: bookmark.StreamRecreated, First: 77, Found: now, Accepted: true})
	if err := f.stream().Purge(t.Context()); err != nil {
		t.Fatal(err)
	}
	f.matches("#warnings", `Consumer search-index has lost events\. The stream dropped messages \d+ to 2\d\d, stored after .* and before `)
	f.sees("#warnings", "Consumer billing may have lost events.", "messages 1,200 to 3,400", "until its program accepts the gap")
	f.sees("#consumers", "billing", "Stopped by a gap", "search-index", "Lost events",
		"audit", "accepted a loss", "The stream was made anew before it had read messages from 77 on.")
	f.inspect("lost-events")

	t.Log("a loss that is accepted is no warning")
	gap.Accepted = true
	f.setGap("billing", gap)
	f.sees("#consumers", "search-index", "billing", "accepted a loss")
	if warnings := f.visible("#warnings"); strings.Contains(warnings, "billing") || strings.Contains(warnings, "audit") {
		t.Errorf("the page warns: %q", warnings)
	}

	t.Log("many losses do not crowd out the rest of the page")
	gap.Accepted = false
	for i := range 6 {
		f.setGap(fmt.Sprint("<img&amp;", i, strings.Repeat("W", 100)), gap)
	}
	f.sees("#warnings", "Consumer <img&amp;0", "And 2 more under Consumers.")
	f.inspect("many-losses")
}
