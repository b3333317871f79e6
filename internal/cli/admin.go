package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/user"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/admin"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// askTimeout bounds the wait for etcd's member list, and for each member's status.
const askTimeout = 5 * time.Second

func (p Program) statusCommand() *cobra.Command {
	return p.adminCommand("status", "Show an environment's state, position and replicas",
		func(ctx context.Context, c admin.Client) (api.Status, error) { return c.Status(ctx) })
}

func (p Program) connectCommand() *cobra.Command {
	return p.adminCommand("connect", "Resume after a disconnect, or retry after a halt",
		func(ctx context.Context, c admin.Client) (api.Status, error) {
			return c.Connect(ctx, admin.ConnectOrder{By: userName()})
		})
}

func (p Program) disconnectCommand() *cobra.Command {
	var o admin.DisconnectOrder
	cmd := p.adminCommand("disconnect", "Stop reading the database, across restarts, until connect",
		func(ctx context.Context, c admin.Client) (api.Status, error) {
			o.By = userName()
			return c.Disconnect(ctx, o)
		})
	cmd.Flags().StringVar(&o.Reason, "reason", "", "`text` to show in the status")
	cmd.Flags().StringVar(&o.For, "for", "", "`duration` after which to resume, such as 30m")
	cmd.Flags().BoolVar(&o.Replace, "replace", false, "replace a disconnect that is in force, even if streaming then resumes sooner")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if _, err := config.ParseDuration(o.For); err != nil && cmd.Flags().Changed("for") {
			return usagef("--for %w", err)
		}
		return nil
	}
	return cmd
}

func (p Program) switchoverCommand() *cobra.Command {
	var o admin.SwitchoverOrder
	cmd := p.adminCommand("switchover", "Hand the leadership to a standby",
		func(ctx context.Context, c admin.Client) (api.Status, error) {
			o.By = userName()
			return c.Switchover(ctx, o)
		})
	cmd.Flags().StringVar(&o.To, "to", "", "`node` that should lead (default: any standby)")
	return cmd
}

func userName() string {
	u, err := user.Current()
	if err != nil {
		return "" // the server still records the address
	}
	return u.Username
}

// adminCommand returns a command that makes one call and prints the status.
func (p Program) adminCommand(name, short string, call func(context.Context, admin.Client) (api.Status, error)) *cobra.Command {
	var url string
	return remoteCommand(p, name, short, func(ctx context.Context, c admin.Client, _ []string) (api.Status, error) {
		url = c.URL
		return call(ctx, c)
	}, func(s api.Status) string { return formatStatus(s, url) })
}

// remoteCommand returns a command that finds a replica, calls it and prints the answer.
func remoteCommand[T any](
	p Program, name, short string, call func(context.Context, admin.Client, []string) (T, error), show func(T) string,
) *cobra.Command {
	cmd := &cobra.Command{
		Use:   name,
		Short: short,
		Long:  short + ".\n\nName any replica with --admin, or give env and etcd.endpoints to find one.",
	}
	config.AddFlags(cmd.Flags(), config.PartEnv|config.PartEtcd|config.PartAdmin)
	cmd.Flags().String("admin", "", "`URL` of a replica's admin API, such as http://127.0.0.1:8470")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		cfg, urls, err := p.findAdmins(cmd)
		if err != nil {
			return err
		}
		var answer T
		err = p.callAny(cmd.Context(), cfg, urls, func(c admin.Client) (err error) {
			answer, err = call(cmd.Context(), c, args)
			return err
		})
		if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Code == http.StatusBadRequest {
			return usageError{err}
		}
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(p.Stdout, answer)
		}
		_, err = io.WriteString(p.Stdout, show(answer))
		return err
	}
	return cmd
}

// findAdmins returns the settings and the URLs to try.
func (p Program) findAdmins(cmd *cobra.Command) (config.Config, []string, error) {
	in := config.Input{Parts: config.PartEnv | config.PartAdmin, Optional: true}
	given := cmd.Flags().Lookup("admin")
	if !given.Changed {
		in.Parts |= config.PartEtcd
	}
	cfg, err := p.load(cmd, in)
	switch {
	case err != nil:
		return cfg, nil, err
	case given.Changed:
		url, err := cfg.Admin.ParseURL(given.Value.String())
		if err != nil {
			return cfg, nil, usagef("--admin %w", err)
		}
		return cfg, []string{url}, nil
	case cfg.Env == "" || len(cfg.Etcd.Endpoints) == 0:
		return cfg, nil, usagef("name a replica, as in --admin http://127.0.0.1:8470, " +
			"or set env and etcd.endpoints to find one, as with --config")
	}
	urls, err := memberURLs(cmd.Context(), cfg)
	return cfg, urls, err
}

func memberURLs(ctx context.Context, cfg config.Config) ([]string, error) {
	client, err := dial.Etcd(cfg.Etcd)
	if err != nil {
		return nil, err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, max(askTimeout, cfg.Etcd.Timeout))
	defer cancel()
	members, err := store.Members(ctx, client, cfg.Etcd.Prefix, cfg.Env)
	if err != nil {
		return nil, fmt.Errorf("etcd at %s did not list the replicas: %w; check etcd.endpoints, or name a replica with --admin",
			cfg.Etcd.Endpoints, err)
	}
	if len(members) == 0 {
		return nil, fmt.Errorf("no replica of %s is registered in etcd under %s; start one, or check env and etcd.prefix",
			cfg.Env, cfg.Etcd.Prefix)
	}
	urls := make([]string, len(members))
	for i, m := range members {
		urls[i] = m.Admin
	}
	return urls, nil
}

// callAny calls the first replica that answers. It repeats an order at the
// next replica only if the order was forbidden, and so surely had no effect.
func (p Program) callAny(ctx context.Context, cfg config.Config, urls []string, call func(admin.Client) error) error {
	var failures []error
	for _, url := range urls {
		client := admin.Client{URL: url, Token: cfg.Admin.Token, TLS: cfg.Admin.TLS}
		_, err := statusOf(ctx, client, cfg.Env)
		if refusal, ok := errors.AsType[*admin.Error](err); ok && refusal.Code == http.StatusUnauthorized && client.Token == "" {
			cfg.Admin.Token = p.askToken(ctx, url)
			if cfg.Admin.Token != "" {
				client.Token = cfg.Admin.Token
				_, err = statusOf(ctx, client, cfg.Env)
			}
		}
		if err == nil {
			err = call(client)
			if refusal, ok := errors.AsType[*admin.Error](err); !ok || refusal.Code != http.StatusForbidden {
				return err
			}
		}
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

// statusOf returns a replica's status, and fails if the replica serves another environment than env.
// That happens when a replica advertises 127.0.0.1:8470 and the command runs on another host.
func statusOf(ctx context.Context, client admin.Client, env string) (api.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	status, err := client.Status(ctx)
	if err == nil && env != "" && status.Env != env {
		err = fmt.Errorf("%s serves the environment %s, not %s; check env, --admin and the replicas' admin.advertise",
			client.URL, status.Env, env)
	}
	return status, err
}
