package observe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/observe/gauge"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	measureEvery   = 5 * time.Second
	measureTimeout = 10 * time.Second
	// gaugeLife spans a slow measurement and the pause before it.
	gaugeLife = 20 * time.Second
	// lastingFailures is how many measurements must fail in a row for the log to say so, once.
	lastingFailures = 3
)

// gauges holds the latest measurements. One that is stored is never changed.
type gauges struct {
	binlog    atomic.Pointer[api.Binlog]
	stream    atomic.Pointer[api.Stream]
	consumers atomic.Pointer[api.Consumers]
	// history belongs to the loop that measures the stream.
	history gauge.History
}

// warn replaces the status's warnings on a topic, and logs those that are new.
func (o *Observer) warn(topic progress.Topic, warnings ...string) {
	for _, warning := range o.Progress.SetWarnings(topic, warnings) {
		o.Log.Warn(warning)
	}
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
	source := gauge.NewSource(o.Config.Source, o.Config.Tables)
	defer source.Close()
	o.whileLeading(ctx, "binlog", func(ctx context.Context) error {
		binlog, err := source.Binlog(ctx, func() *position.Position { return o.Progress.Reading().Position })
		o.gauges.binlog.Store(binlog)
		// A run keeps these up to date itself, and knows better which server it reads.
		if binlog != nil && !o.State().Self.State.Publishes() {
			settings, filters := source.Warnings()
			o.warn(progress.Source, settings...)
			o.warn(progress.BinlogFilters, filters...)
		}
		return err
	}, source.Close)
}

func (o *Observer) measureStream(ctx context.Context) error {
	js, err := o.Peers.JetStream()
	if err != nil {
		return err
	}
	// This comes first, since a request that NATS refuses uses up all the time.
	maxAge, checkErr := o.checkStream(ctx, js)
	o.gauges.history.Recall(o.State().View.Losses)
	stream, consumers, err := gauge.Stream(ctx, js, o.Config.Env, &o.gauges.history)
	if consumers != nil {
		err = errors.Join(err, o.storeLosses(ctx))
	}
	o.gauges.stream.Store(stream)
	o.gauges.consumers.Store(consumers)
	if checkErr != nil || ctx.Err() != nil {
		return cmp.Or(checkErr, err)
	}
	return errors.Join(err, o.checkExpiry(ctx, js, maxAge))
}

// storeLosses lets the losses that this leader has seen outlast it. After a failure, the next measurement tries again.
func (o *Observer) storeLosses(ctx context.Context) error {
	s := o.State()
	losses, differ := o.gauges.history.Losses(s.View.Losses)
	if !differ || !s.Elected || s.Term.Session == nil {
		return nil
	}
	return s.Term.SaveLosses(ctx, losses)
}

// checkStream follows edits of the stream, whether or not there is a run. It returns the stream's limit on age.
func (o *Observer) checkStream(ctx context.Context, js jetstream.JetStream) (time.Duration, error) {
	name := event.StreamName(o.Config.Env)
	stream, err := js.Stream(ctx, name)
	if err != nil {
		return 0, fmt.Errorf("look up stream %s: %w", name, err)
	}
	have := stream.CachedInfo().Config
	o.warn(progress.Stream, record.LogConfig(o.Config).Warnings(have)...)
	return have.MaxAge, nil
}

func (o *Observer) checkExpiry(ctx context.Context, js jetstream.JetStream, maxAge time.Duration) error {
	switch text, err := gauge.EarlyExpiry(ctx, js, o.Config.Env, maxAge); {
	case err != nil:
		return err
	case text == "":
		o.warn(progress.Objects)
	default:
		o.warn(progress.Objects, text)
	}
	return nil
}

// whileLeading repeats a measurement. Each server has its own loop, so that an outage of one leaves the other alone.
// It calls rest in place of measure while the replica does not lead.
func (o *Observer) whileLeading(ctx context.Context, what string, measure func(context.Context) error, rest func()) {
	// failures counts those in a row that no error of the run explains.
	failures := 0
	for pause := time.Second; wait.For(ctx, pause); {
		if !o.State().Leading() {
			rest()
			pause = time.Second
			continue
		}
		pause = measureEvery
		attempt, cancel := context.WithTimeout(ctx, measureTimeout)
		err := measure(attempt)
		cancel()
		if err == nil {
			failures = 0
			continue
		}
		level := slog.LevelDebug
		if o.State().Self.Error == "" {
			failures++
			if failures == lastingFailures {
				level = slog.LevelWarn
			}
		}
		o.Log.Log(ctx, level, "could not measure the "+what, "error", err)
	}
}
