package observe

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/replica/observe/gauge"
	"github.com/binlogd/binlogd/internal/wait"
)

const (
	measureEvery   = 5 * time.Second
	measureTimeout = 10 * time.Second
	// gaugeLife spans a slow measurement and the pause before it.
	gaugeLife = 20 * time.Second
)

// gauges holds the latest measurements. One that is stored is never changed.
type gauges struct {
	binlog    atomic.Pointer[api.Binlog]
	stream    atomic.Pointer[api.Stream]
	consumers atomic.Pointer[api.Consumers]
	// earlyExpiry is a warning, or empty.
	earlyExpiry atomic.Pointer[string]
	// history belongs to the loop that measures the stream.
	history gauge.History
}

// ownWarnings lists what this replica has found as the leader.
func (o *Observer) ownWarnings(now time.Time) []string {
	warnings := o.Progress.Warnings(now)
	if text := o.gauges.earlyExpiry.Load(); text != nil && *text != "" {
		warnings = append(warnings, *text)
	}
	return warnings
}

// recentGauges returns the recent measurements. Only a leader has any.
func (o *Observer) recentGauges() api.Gauges {
	var g api.Gauges
	if !o.State().Leading() {
		return g
	}
	if b := o.gauges.binlog.Load(); b != nil && time.Since(b.At) < gaugeLife {
		g.Binlog = b
	}
	if s := o.gauges.stream.Load(); s != nil && time.Since(s.At) < gaugeLife {
		g.Stream = s
	}
	if c := o.gauges.consumers.Load(); c != nil && time.Since(c.At) < gaugeLife {
		g.Consumers = c
	}
	return g
}

// watchBinlog measures the binlog until ctx ends. Only a leader has connections to the source.
func (o *Observer) watchBinlog(ctx context.Context) {
	source := gauge.NewSource(o.Config.Source)
	defer source.Close()
	o.whileLeading(ctx, "binlog", func(ctx context.Context) error {
		binlog, err := source.Binlog(ctx, func() *position.Position { return o.Progress.Reading().Position })
		o.gauges.binlog.Store(binlog)
		return err
	}, source.Close)
}

func (o *Observer) measureStream(ctx context.Context) error {
	js, err := o.Peers.JetStream()
	if err != nil {
		return err
	}
	stream, consumers, err := gauge.Stream(ctx, js, o.Config.Env, &o.gauges.history)
	o.gauges.stream.Store(stream)
	o.gauges.consumers.Store(consumers)
	if stream == nil {
		return err
	}
	maxAge := time.Duration(stream.MaxAgeSeconds * float64(time.Second)).Round(time.Millisecond)
	return errors.Join(err, o.checkExpiry(ctx, js, maxAge))
}

func (o *Observer) checkExpiry(ctx context.Context, js jetstream.JetStream, maxAge time.Duration) error {
	text, err := gauge.EarlyExpiry(ctx, js, o.Config.Env, maxAge)
	if err != nil {
		return err
	}
	if was := o.gauges.earlyExpiry.Swap(&text); text != "" && (was == nil || *was != text) {
		o.Log.Warn(text)
	}
	return nil
}

// whileLeading repeats a measurement. Each server has its own loop, so that an outage of one leaves the other alone.
// It calls rest in place of measure while the replica does not lead.
func (o *Observer) whileLeading(ctx context.Context, what string, measure func(context.Context) error, rest func()) {
	for pause := time.Second; wait.For(ctx, pause); {
		if !o.State().Leading() {
			rest()
			pause = time.Second
			continue
		}
		pause = measureEvery
		attempt, cancel := context.WithTimeout(ctx, measureTimeout)
		if err := measure(attempt); err != nil {
			o.Log.Debug("could not measure the "+what, "error", err)
		}
		cancel()
	}
}
