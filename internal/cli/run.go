package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/binlogd/binlogd/internal/admin"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/replica/worker"
)

const precedence = `Each flag is also a variable and a key of the --config file: --etcd-lease-ttl is
BINLOGD_ETCD_LEASE_TTL and etcd.lease_ttl. Flags win over variables, and those over the file.`

func (p Program) runCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run one replica",
		Long:  "Run one replica until SIGTERM, SIGINT or SIGHUP, waiting for any server that is down.\n\n" + precedence,
	}
	config.AddFlags(cmd.Flags(), config.AllParts)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := p.load(cmd, config.Input{Parts: config.AllParts})
		if err != nil {
			return err
		}
		server, err := admin.Listen(cmd.Context(), cfg.Admin)
		if err != nil {
			return usageError{err}
		}
		log := p.openLog(cfg)
		defer log.close()
		return p.replicate(cmd.Context(), worker.Options{Config: cfg}, server, log)
	}
	return cmd
}

// replicate runs a replica and its admin API until ctx ends. It fills in the options that all replicas share.
func (p Program) replicate(ctx context.Context, o worker.Options, server *admin.Server, log replicaLog) error {
	cfg := o.Config
	for _, warning := range cfg.Warnings {
		log.Warn(warning)
	}
	log.Info("admin API listening", "url", server.URL(), "advertise", server.Advertised())

	o.Admin, o.Version, o.Log = server.Advertised(), p.Version, log.Logger
	w := worker.New(o)
	observer := w.Observer()
	routes := admin.Handler(admin.Options{
		Replica: observer, Orders: w.Orders(), Remedies: p.remedies, Metrics: observer.Metrics(log.metric()),
		Env: cfg.Env, Dial: admin.DialWith(cfg.NATS), Token: cfg.Admin.Token, Pprof: cfg.Admin.Pprof, Log: log.Logger,
	})

	// The API outlives the signal, so that it can report the handover.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(serving, routes, log.Logger) })
	group.Go(func() error {
		defer stopServing()
		return w.Run(ctx)
	})
	err := group.Wait()
	if errors.Is(err, worker.ErrSettings) {
		return usageError{err}
	}
	return err
}
