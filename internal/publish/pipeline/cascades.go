package pipeline

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/source"
)

// cascadeWarnings returns the warnings about foreign keys that change selected tables
// unlogged. A server with many tables is slow to list its keys, so this has a
// connection of its own and runs beside the stream. A failure costs only the warning.
func (r *run) cascadeWarnings(ctx context.Context, addr string) []string {
	cfg := r.Config.Source
	cfg.Timeout = max(cfg.Timeout, time.Minute)
	conn, err := source.Dial(ctx, cfg, addr)
	if err != nil {
		r.Log.Debug("foreign keys were not checked", "error", err)
		return nil
	}
	defer conn.Close()

	var warnings []string
	problems, err := conn.Cascades(r.Config.Tables)
	for _, problem := range problems {
		warnings = append(warnings, conn.Describe(problem))
	}
	var hidden []source.Table
	if err == nil {
		hidden, err = conn.HiddenRules(r.Config.Tables)
	}
	if len(hidden) > 0 {
		warnings = append(warnings, conn.Describe(source.Problem{
			Cause: "foreign keys may CASCADE or SET NULL in " + source.Names(hidden) +
				"; the server does not log such changes, and the account may not see the keys' rules",
			SQL: []string{"GRANT REFERENCES ON *.* TO " + conn.Account + ";"},
		}))
	}
	if err != nil {
		r.Log.Debug("foreign keys were not checked", "error", err)
	}
	return warnings
}
