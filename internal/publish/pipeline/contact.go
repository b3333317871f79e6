package pipeline

import (
	"context"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/source"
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
	if contact == nil || stored.Contact.Holds(cfg.Hosts, contact.Server) {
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
