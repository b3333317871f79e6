//go:build !released

package main

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/handler"
)

// runHandler adds what the released library lacks.
func runHandler(ctx context.Context, js jetstream.JetStream, cfg handler.Config, orders handler.Table[order], o options, c *counter) error {
	cfg.Concurrency = o.concurrency
	switch o.mode {
	case "batch":
		onBatch := func(_ context.Context, changes []handler.Change[order]) error {
			c.add(len(changes))
			return nil
		}
		return handler.Run(ctx, js, cfg, handler.Batch[order]{Pattern: orders.Pattern, OnBatch: onBatch})
	case "transaction":
		onTransaction := func(_ context.Context, events []handler.Event) error {
			for _, e := range events {
				if _, err := handler.Decode[order](e); err != nil {
					return err
				}
			}
			c.add(len(events))
			return nil
		}
		return handler.Run(ctx, js, cfg, handler.Transaction{Patterns: []string{orders.Pattern}, OnTransaction: onTransaction})
	}
	return handler.Run(ctx, js, cfg, orders)
}
