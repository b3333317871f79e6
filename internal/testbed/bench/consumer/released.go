//go:build released

package main

import (
	"context"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/handler"
)

func runHandler(ctx context.Context, js jetstream.JetStream, cfg handler.Config, orders handler.Table[order], _ options, _ *counter) error {
	return handler.Run(ctx, js, cfg, orders)
}
