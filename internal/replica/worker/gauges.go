package worker

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/internal/replica/gauge"
	"github.com/binlogd/binlogd/internal/wait"
)

const (
	measureEvery   = 5 * time.Second
	measureTimeout = 10 * time.Second
	// gaugeLife spans a slow measurement and the pause before it.
	gaugeLife = 20 * time.Second
)

// gauges holds the latest measurements, which are never changed.
type gauges struct {
	binlog    atomic.Pointer[api.Binlog]
	stream    atomic.Pointer[api.Stream]
	consumers atomic.Pointer[api.Consumers]
	// earlyExpiry is a warning, or empty.
	earlyExpiry atomic.Pointer[string]
}

// ownWarnings lists what this replica has found as the leader.
func (w *Worker) ownWarnings(now time.Time) []string {
	warnings := w.progress.Warnings(now)
	if text := w.gauges.earlyExpiry.Load(); text != nil && *text != "" {
		warnings = append(warnings, *text)
	}
	return warnings
}

// Gauges returns the recent measurements. Only a leader has any.
func (w *Worker) Gauges() api.Gauges {
	var g api.Gauges
	if !w.board.read().leading() {
		return g
	}
	if b := w.gauges.binlog.Load(); b != nil && time.Since(b.At) < gaugeLife {
		g.Binlog = b
	}
	if s := w.gauges.stream.Load(); s != nil && time.Since(s.At) < gaugeLife {
		g.Stream = s
	}
	if c := w.gauges.consumers.Load(); c != nil && time.Since(c.At) < gaugeLife {
		g.Consumers = c
	}
	return g
}

// measure keeps the gauges up to date. An outage of one server leaves the other's alone.
func (l *loop) measure(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() {
		l.whileLeading(ctx, "binlog", func(ctx context.Context) error {
			binlog, err := gauge.Binlog(ctx, l.Config.Source, func() *position.Position { return l.progress.Reading().Position })
			l.gauges.binlog.Store(binlog)
			return err
		})
	})
	l.whileLeading(ctx, "stream", func(ctx context.Context) error {
		js, err := streamspec.JetStream(l.peers.conn, l.Config.NATS.Domain)
		if err != nil {
			return err
		}
		stream, consumers, err := gauge.Stream(ctx, js, l.Config.Env)
		l.gauges.stream.Store(stream)
		l.gauges.consumers.Store(consumers)
		if stream == nil {
			return err
		}
		return errors.Join(err, l.checkExpiry(ctx, js, time.Duration(stream.MaxAgeSeconds*float64(time.Second)).Round(time.Millisecond)))
	})
	wg.Wait()
}

func (l *loop) checkExpiry(ctx context.Context, js jetstream.JetStream, maxAge time.Duration) error {
	text, err := gauge.EarlyExpiry(ctx, js, l.Config.Env, maxAge)
	if err != nil {
		return err
	}
	if was := l.gauges.earlyExpiry.Swap(&text); text != "" && (was == nil || *was != text) {
		l.Log.Warn(text)
	}
	return nil
}

func (w *Worker) whileLeading(ctx context.Context, what string, measure func(context.Context) error) {
	for pause := time.Second; wait.For(ctx, pause); {
		if !w.board.read().leading() {
			pause = time.Second
			continue
		}
		pause = measureEvery
		attempt, cancel := context.WithTimeout(ctx, measureTimeout)
		if err := measure(attempt); err != nil {
			w.Log.Debug("could not measure the "+what, "error", err)
		}
		cancel()
	}
}
