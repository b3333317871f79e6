package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/admin"
	"github.com/binlogd/binlogd/internal/api"
)

func (p Program) positionCommand() *cobra.Command {
	cmd := remoteCommand(p, "position", "Show how far an environment has published",
		func(ctx context.Context, c admin.Client, _ []string) (api.Position, error) { return c.Position(ctx) },
		func(pos api.Position) string {
			text := cmp.Or(escape(pos.Position), "(empty)") + "\n"
			if pos.AsOf != nil {
				text += "as of " + stamp(*pos.AsOf) + "\n"
			}
			return text
		})
	var server string
	set := p.moveCommand("set GTIDS|FILE:OFFSET|earliest|latest|TIME", "Go on from another position, while disconnected or halted",
		func(arg string) api.Move {
			at, ok := parseTime(arg, time.Now())
			if !ok {
				return api.Move{To: arg, Server: server}
			}
			p.say("going on from %s", at.Format(time.RFC3339Nano))
			return api.Move{To: at.Format(time.RFC3339Nano), Server: server}
		})
	set.Flags().StringVar(&server, "server", "", "the `host:port` in source.url on which to look the position up")
	set.Long += "\n\n" + timeForms
	set.Example = "  binlogd position set latest\n  binlogd position set 'yesterday 22:00'"
	cmd.AddCommand(
		set,
		p.moveCommand("skip GTID|FILE:OFFSET", "Pass over the one transaction that an environment has halted on",
			func(arg string) api.Move { return api.Move{Skip: arg} }))
	return cmd
}

func (p Program) moveCommand(use, short string, move func(arg string) api.Move) *cobra.Command {
	var yes bool
	cmd := remoteCommand(p, use, short, func(ctx context.Context, c admin.Client, args []string) (api.Moved, error) {
		o := admin.MoveOrder{Move: move(args[0]), By: userName()}
		if !yes {
			o.DryRun = true
			plan, err := c.Move(ctx, o)
			if err != nil {
				return plan, err
			}
			_, _ = io.WriteString(p.Stderr, formatMoved(plan))
			if err := p.confirm(ctx, "Change the position?"); err != nil {
				return plan, err
			}
			// "latest" may have moved on since; what was shown is what was agreed to.
			o.DryRun = false
			if o.To != "" && plan.Position != "" {
				o.To = plan.Position
				o.Server = cmp.Or(plan.Server, o.Server)
			}
		}
		return c.Move(ctx, o)
	}, func(m api.Moved) string {
		if yes {
			return formatMoved(m) + "The position is changed.\n"
		}
		return "The position is changed.\n"
	})
	cmd.Args = exactly(1)
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return cmd
}

func formatMoved(m api.Moved) string {
	count := func(t api.Transactions) string {
		switch {
		case m.Unknown:
			return "unknown, since offsets cannot be compared with another binlog's"
		case t.Count == 0:
			return cmp.Or(escape(t.GTIDs), "nothing")
		}
		return fmt.Sprintf("%d transaction(s): %s", t.Count, escape(t.GTIDs))
	}
	to := cmp.Or(escape(m.Position), "(empty)")
	if m.Server != "" {
		to += " on " + escape(m.Server)
	}
	text := fmt.Sprintf("from     %s\nto       %s\nreplays  %s\nskips    %s\n",
		cmp.Or(escape(m.From), "(empty)"), to, count(m.Replayed), count(m.Skipped))
	if m.Note != "" {
		text += "note     " + escape(m.Note) + "\n"
	}
	return text
}
