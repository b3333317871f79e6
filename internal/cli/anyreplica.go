package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/admin"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
)

// namesReplica reports whether a command that can do without a replica has been told where to find one.
// Settings that do not load count, so that they are reported like a replica that is down.
func (p Program) namesReplica(cmd *cobra.Command) bool {
	cfg, err := p.load(cmd, config.Input{Parts: config.PartEtcd, Optional: true})
	return err != nil || len(cfg.Etcd.Endpoints) > 0 || cmd.Flags().Changed("admin")
}

// anyReplica asks the first replica that the settings lead to.
type anyReplica struct {
	Program
	cmd *cobra.Command
}

func (r anyReplica) call(ctx context.Context, call func(admin.Client) error) error {
	defer r.cmd.SetContext(r.cmd.Context())
	r.cmd.SetContext(ctx) // findAdmins takes it from there
	cfg, urls, err := r.findAdmins(r.cmd)
	if err != nil {
		return err
	}
	r.Stdin = nil // these commands do without the token, and do not ask for it
	return r.callAny(ctx, cfg, urls, call)
}

func (r anyReplica) Status(ctx context.Context) (status api.Status, err error) {
	err = r.call(ctx, func(c admin.Client) (err error) {
		status, err = c.Status(ctx)
		return err
	})
	return status, err
}

func (r anyReplica) Definition(ctx context.Context, db, table string) (d api.Definition, err error) {
	err = r.call(ctx, func(c admin.Client) (err error) {
		d, err = c.Definition(ctx, db, table)
		return err
	})
	return d, err
}

func (r anyReplica) Activity(ctx context.Context) (a api.Activity, err error) {
	err = r.call(ctx, func(c admin.Client) (err error) {
		a, err = c.Activity(ctx)
		return err
	})
	return a, err
}
