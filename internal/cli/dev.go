package cli

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/admin"
	"github.com/binlogd/binlogd/internal/cli/dev"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/replica/worker"
	"github.com/binlogd/binlogd/pkg/event"
)

func (p Program) devCommand() *cobra.Command {
	const parts = config.PartEnv | config.PartAdmin | config.PartReplica
	cmd := &cobra.Command{
		Use:   "dev --source URL",
		Short: "Run one replica with etcd and NATS built in, to try binlogd",
		Long: "Run one replica with etcd and NATS built in, on loopback and without passwords.\n" +
			"The environment is named dev unless env is set.\n\n" + precedence,
	}
	config.AddFlags(cmd.Flags(), parts)
	const defaultDir = "binlogd-data"
	dir := cmd.Flags().String("data-dir", defaultDir, "`directory` for the state of etcd and NATS")
	etcdPort := cmd.Flags().Uint16("etcd-port", 2379, "`port` of etcd, or 0 for any free one")
	natsPort := cmd.Flags().Uint16("nats-port", 4222, "`port` of NATS, or 0 for any free one")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		cfg, err := p.load(cmd, config.Input{Parts: parts, Defaults: map[string]string{"env": "dev"}})
		if err != nil {
			return err
		}
		*dir = cmp.Or(*dir, defaultDir)
		log := p.openLog(cfg)
		defer log.close()
		servers, err := dev.Start(ctx, dev.Options{DataDir: *dir, EtcdPort: int(*etcdPort), NATSPort: int(*natsPort), Log: log.Logger})
		if err != nil && ctx.Err() != nil {
			return nil // a signal during the start
		}
		if err != nil {
			return err
		}
		defer servers.Close()
		cfg.Etcd.Endpoints = []string{servers.EtcdEndpoint}
		cfg.NATS.URL = config.Secret(servers.NATSURL)

		server, err := admin.Listen(ctx, cfg.Admin)
		if err != nil {
			return usageError{err}
		}
		_, _ = fmt.Fprint(impatient{p.Stdout}, welcome(cfg.Env, *dir, servers, server.URL()))
		return p.replicate(ctx, worker.Options{Config: cfg, Solo: true}, server, log)
	}
	return cmd
}

func welcome(env, dir string, servers *dev.Servers, adminURL string) string {
	return strings.NewReplacer(
		"{env}", env, "{dir}", escape(dir), "{admin}", adminURL,
		"{etcd}", servers.EtcdEndpoint, "{nats}", servers.NATSURL,
		"{stream}", event.StreamName(env), "{subjects}", event.Subjects(env),
	).Replace(`etcd   {etcd}
nats   {nats}
admin  {admin}
data   {dir} (delete it to start over)

Watch the changes, or consume {subjects} from the JetStream stream {stream}:
  binlogd tail --env {env} --nats-url {nats}
See the state:
  binlogd status --admin {admin}
Add a replica, giving it the same --source and other settings as this one:
  binlogd run --env {env} --etcd-endpoints {etcd} --nats-url {nats} --node second --admin-listen 127.0.0.1:0 --source URL

`)
}
