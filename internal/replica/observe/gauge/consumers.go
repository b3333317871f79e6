package gauge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/api"
)

// maxConsumers caps the series. Lookups are made for those listed, and for as many of those furthest behind.
const maxConsumers = 100

// durable is one durable consumer during a measurement.
type durable struct {
	info *jetstream.ConsumerInfo
	memory
	result api.Consumer
	// watched is set if its oldest unread event is to be looked up.
	watched bool
}

func (m *meter) consumers(ctx context.Context, history *History, only string, limit int) (*api.Consumers, error) {
	all, err := m.durables(ctx, history, only)
	if err != nil {
		return nil, err
	}
	lossErr := each(all, func(d *durable) error { return m.findLoss(ctx, d) })

	// Those furthest behind are the next to lose events, so they are watched even if losses fill the list.
	slices.SortFunc(all, func(a, b *durable) int {
		return cmp.Or(cmp.Compare(cursor(a.info), cursor(b.info)), cmp.Compare(a.info.Name, b.info.Name))
	})
	listed := all[:min(len(all), limit)]
	watch(listed)
	slices.SortStableFunc(all, func(a, b *durable) int { return cmp.Compare(urgency(b.result.Loss), urgency(a.result.Loss)) })
	watch(listed)
	oldestErr := each(all, func(d *durable) error { return errors.Join(m.findOldest(ctx, d), m.findStuck(ctx, d)) })
	history.replace(all, m.stream.CachedInfo().TimeStamp)

	list := make([]api.Consumer, len(listed))
	for i, d := range listed {
		list[i] = d.result
	}
	slices.SortFunc(list, func(a, b api.Consumer) int { return cmp.Compare(a.Name, b.Name) })
	return &api.Consumers{At: m.size.At, Total: len(all), List: list}, errors.Join(lossErr, oldestErr)
}

// durables lists the stream's durables, each with what is remembered of it. A name in only leaves out the others.
func (m *meter) durables(ctx context.Context, history *History, only string) ([]*durable, error) {
	var all []*durable
	// The list comes in pages, which overlap if a consumer is added meanwhile. A series twice would fail the scrape.
	seen := map[string]bool{}
	lister := m.stream.ListConsumers(ctx)
	for c := range lister.Info() {
		if c.Config.Durable == "" || seen[c.Name] || only != "" && c.Name != only {
			continue
		}
		seen[c.Name] = true
		remembered := history.durables[c.Name]
		if !remembered.isOf(c.Created) {
			remembered = memory{created: c.Created}
		}
		result := api.Consumer{Name: c.Name, Backlog: c.NumPending + uint64(c.NumAckPending)}
		// A running instance has moments between pulls, so it takes two measurements to miss one.
		runs := isRunning(c)
		result.Running = runs || remembered.ran
		remembered.ran = runs
		all = append(all, &durable{info: c, memory: remembered, result: result})
	}
	if err := lister.Err(); err != nil {
		return nil, fmt.Errorf("list the consumers: %w", err)
	}
	return all, nil
}

// each calls f for a few durables at a time, and returns the first error once all calls are over.
func each(all []*durable, f func(*durable) error) error {
	var g errgroup.Group
	g.SetLimit(4)
	for _, d := range all {
		g.Go(func() error { return f(d) })
	}
	return g.Wait()
}

func watch(durables []*durable) {
	for _, d := range durables {
		d.watched = true
	}
}

func urgency(loss *api.Loss) int {
	switch {
	case loss == nil:
		return 0
	case loss.Accepted:
		return 1
	}
	return 2
}

// findOldest looks up a watched durable's oldest unread event. If that fails, the last sample stays for the next measurement.
func (m *meter) findOldest(ctx context.Context, d *durable) error {
	if !d.watched {
		d.sample = nil
		return nil
	}
	oldest, err := m.oldest(ctx, d.info)
	if err != nil {
		return err
	}
	d.sample = m.newSample(d.info, oldest, d.sample)
	d.result.Oldest = m.unread(d.sample)
	return nil
}
