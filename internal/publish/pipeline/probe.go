package pipeline

import (
	"context"
	"fmt"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/sink"
)

// Probe returns nil if this replica can reach all that a run needs. It changes nothing.
func Probe(ctx context.Context, cfg config.Config, pos *position.Position) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nc, err := dialNATS(ctx, cfg, "probe")
	if err != nil {
		return err
	}
	defer nc.Close()
	if _, err := sink.Inspect(ctx, nc, record.LogConfig(cfg)); err != nil {
		return fmt.Errorf("NATS: %w", err)
	}
	conn, err := source.Connect(ctx, cfg.Source, pos)
	if err != nil {
		return err
	}
	conn.Close()
	return nil
}
