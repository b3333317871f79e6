package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/pkg/event"
)

// envSummary is what etcd knows of an environment.
type envSummary struct {
	Env        string       `json:"env"`
	State      api.State    `json:"state"`
	Leader     string       `json:"leader"`
	Members    []api.Member `json:"members"`
	ServerID   uint32       `json:"server_id"`
	Position   string       `json:"position"`
	Checkpoint *time.Time   `json:"checkpoint"`
	Error      string       `json:"error,omitempty"`
}

func summarise(name string, v store.View) envSummary {
	s := envSummary{Env: name, State: api.Leaderless, Members: v.MemberList(), ServerID: v.ServerID}
	if leader, ok := v.Members[v.Leader]; ok {
		s.State = leader.State
		s.Leader = leader.Node
		s.Error = leader.Error
	}
	if c := v.Checkpoint; c != nil {
		s.Checkpoint = &c.Time
		if c.Position != nil {
			s.Position = c.Position.Done.String()
		}
	}
	if v.Unreadable != nil {
		s.Error = v.Unreadable.Error()
	}
	return s
}

// withEnvs calls f with a connection to etcd and the names of its environments.
func (p Program) withEnvs(cmd *cobra.Command, f func(env store.Env, names []string) error) error {
	cfg, err := p.load(cmd, config.Input{Parts: config.PartEtcd})
	if err != nil {
		return err
	}
	client, err := dial.Etcd(cfg.Etcd)
	if err != nil {
		return err
	}
	defer client.Close()
	env := store.Env{Client: client, Prefix: cfg.Etcd.Prefix, Timeout: max(askTimeout, cfg.Etcd.Timeout)}
	names, err := env.Names(cmd.Context())
	if err != nil {
		return fmt.Errorf("etcd at %s did not list the environments: %w; check etcd.endpoints", cfg.Etcd.Endpoints, err)
	}
	return f(env, names)
}

func (p Program) envsCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "envs", Short: "List the environments in etcd"}
	config.AddFlags(cmd.Flags(), config.PartEtcd)
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return p.withEnvs(cmd, func(env store.Env, names []string) error {
			list := []envSummary{}
			for _, name := range names {
				env.Name = name
				view, err := env.Read(cmd.Context())
				if err != nil {
					return err
				}
				list = append(list, summarise(env.Name, view))
			}
			if *asJSON {
				return printJSON(p.Stdout, list)
			}
			if len(list) == 0 {
				p.say("etcd has no environment under %s", env.Prefix)
				return nil
			}
			_, err := io.WriteString(p.Stdout, formatEnvs(list...))
			return err
		})
	}
	return cmd
}

func formatEnvs(list ...envSummary) string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "ENV\tSTATE\tLEADER\tMEMBERS\tSERVER-ID\tCHECKPOINT\tPOSITION")
	for _, s := range list {
		var id, checkpoint string
		if s.ServerID != 0 {
			id = fmt.Sprint(s.ServerID)
		}
		if s.Checkpoint != nil {
			checkpoint = stamp(*s.Checkpoint)
		}
		cells := []string{s.Env, string(s.State), s.Leader, fmt.Sprint(len(s.Members)), id, checkpoint, s.Position}
		for i := range cells {
			cells[i] = cmp.Or(escape(cells[i]), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // a Builder takes every write
	for _, s := range list {
		if s.Error != "" {
			fmt.Fprintf(&b, "\n%s: %s\n", escape(s.Env), escapeLines(s.Error, "  "))
		}
	}
	return b.String()
}

const retired = `%[1]s is removed from etcd, and its server-id is free.

NATS still has its stream, with the events, the consumers and records of the position. A replica
that starts as %[1]s would go on from those records, and ignore source.start. To remove them too:
  nats stream rm %[2]s
  nats stream rm OBJ_%[2]s    # the object store, if an event was ever too large for a message
  nats stream rm %[3]s    # the tables' definitions, if they were followed
`

func (p Program) retireCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "retire ENV",
		Short: "Remove from etcd an environment that has no live member",
		Long:  "Remove from etcd an environment that has no live member, and free its server-id. Its stream stays in NATS.",
		Args:  exactly(1),
	}
	config.AddFlags(cmd.Flags(), config.PartEtcd)
	yes := cmd.Flags().Bool("yes", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		return p.withEnvs(cmd, func(env store.Env, names []string) error {
			env.Name = args[0]
			if !slices.Contains(names, env.Name) {
				return fmt.Errorf("etcd has no environment of that name under %s; see binlogd envs, and check etcd.prefix", env.Prefix)
			}
			view, err := env.Read(ctx)
			if err == nil {
				err = view.Vacant()
			}
			if err != nil {
				return fmt.Errorf("cannot retire %s: %w", env.Name, err)
			}
			if !*yes {
				_, _ = io.WriteString(p.Stderr, formatEnvs(summarise(env.Name, view)))
				if err := p.confirm(ctx, "Remove "+escape(env.Name)+" from etcd?"); err != nil {
					return err
				}
			}
			if err := env.Retire(ctx); err != nil {
				return fmt.Errorf("cannot retire %s: %w", env.Name, err)
			}
			name := escape(env.Name)
			_, err = fmt.Fprintf(p.Stdout, retired, name, event.StreamName(name), streamspec.DefinitionsStream(name))
			return err
		})
	}
	return cmd
}
