package gauge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/handler"
)

// testLibrary follows the real library through a backlog, a purge while it runs, one while it is stopped, and the gap.
func testLibrary(f *fixture) {
	must(0, f.stream.DeleteConsumer(f.Context(), "app"))(f.T) // the library makes its own
	config := handler.Config{Env: f.env, Name: "app", Logger: slog.New(slog.DiscardHandler)}
	var handled atomic.Int64
	orders := handler.Table[struct{}]{Pattern: "shop.orders", OnInsert: func(context.Context, handler.Event, struct{}) error {
		handled.Add(1)
		return nil
	}}
	insert := func(n int) {
		for range n {
			must(f.js.Publish(f.Context(), f.subject("orders"), []byte(`{"after":{}}`)))(f.T)
		}
	}
	// start returns once the instance has handled so many events and is pulling again.
	start := func(events int64) (stop func()) {
		ctx, cancel := context.WithCancel(f.Context())
		var wg sync.WaitGroup
		f.Cleanup(wg.Wait)
		wg.Go(func() {
			if err := handler.Run(ctx, f.js, config, orders); err != nil {
				f.Error(err)
			}
		})
		rig.Eventually(f.T, "the events to be handled", func() error {
			if n := handled.Load(); n < events {
				return fmt.Errorf("%d are", n)
			}
			return nil
		})
		f.await("a pull", func(c *jetstream.ConsumerInfo) bool {
			return c.NumWaiting > 0 && c.NumPending == 0 && c.NumAckPending == 0
		})
		return func() {
			cancel()
			wg.Wait()
		}
	}

	insert(1)
	start(1)()
	insert(49)
	f.expect(none, none)
	stop := start(50)
	f.purge()
	f.expect(none, none, none)
	stop()
	f.expect(none, none, none)

	f.publish("orders", 2) // unlike insert, it waits until the durable counts them
	f.expect(none)
	f.purge()
	f.expect("removed 51-52 certain")
	if err := handler.Run(f.Context(), f.js, config, orders); !errors.As(err, new(handler.Gap)) {
		f.Fatalf("got %v, want a gap", err)
	}
	f.expect("removed 51-52 certain reported")

	config.OnGap = func(context.Context, handler.Gap) error { return nil }
	insert(1)
	start(51)
	f.expect("removed 51-52 certain reported accepted")
}
