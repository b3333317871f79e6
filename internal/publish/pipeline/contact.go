package pipeline

import (
	"context"
	"slices"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/writer"
)

// connect chooses a server. Before a start from "latest" it stores the first contact, and does so before any halt is
// shown, so that whatever is written after the remedy is published.
func (r *run) connect(ctx context.Context, w *writer.Writer) (*source.Conn, error) {
	cfg, stored := r.Config.Source, w.Record()
	if stored.Position != nil || cfg.Start != config.StartLatest {
		return source.Connect(ctx, cfg, stored.Position)
	}
	conn, contact, err := source.ConnectFirst(ctx, cfg)
	if contact == nil {
		return conn, err
	}
	// A contact no longer counts if source.url has been corrected to another database.
	if first := stored.Contact; first != nil && (first.Server == contact.Server || slices.Contains(cfg.Hosts, first.Addr)) {
		return conn, err
	}
	if err := w.StoreContact(ctx, contact); err != nil {
		if conn != nil {
			conn.Close()
		}
		return nil, err
	}
	return conn, err
}

// findStart resolves source.start. contact may be nil.
func (r *run) findStart(ctx context.Context, conn *source.Conn, contact *position.Contact) (source.Start, error) {
	cfg := r.Config.Source
	if contact != nil && cfg.Start == config.StartLatest {
		return conn.FindContact(ctx, cfg, *contact)
	}
	return conn.FindStart(ctx, cfg)
}
