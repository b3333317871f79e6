package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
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
	cmd.AddCommand(set, p.skipCommand())
	return cmd
}

func (p Program) skipCommand() *cobra.Command {
	var move api.Move
	cmd := p.moveCommand("skip GTID|FILE:OFFSET|--all", "Pass over the transaction that an environment has halted on, or all like it",
		func(arg string) api.Move {
			move.Skip = arg
			return move
		})
	cmd.Flags().BoolVar(&move.All, "all", false, "list the later transactions that would halt for the same cause, and skip them too")
	cmd.Flags().StringVar(&move.Listed, "listed", "", "with --all, skip exactly what the dry run with this `id` has listed")
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if move.All {
			return atMost(1)(cmd, args)
		}
		return exactly(1)(cmd, args)
	}
	cmd.Example = "  binlogd position skip --all\n  binlogd position skip --all --dry-run --json"
	return cmd
}

func (p Program) moveCommand(use, short string, move func(arg string) api.Move) *cobra.Command {
	var yes, dryRun bool
	cmd := remoteCommand(p, use, short, func(ctx context.Context, c admin.Client, args []string) (api.Moved, error) {
		o := admin.MoveOrder{Move: move(strings.Join(args, "")), By: userName()} // there is at most one
		o.DryRun = dryRun
		if !yes && !dryRun {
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
			if plan.Listing != nil {
				o.Listed = plan.Listing.ID
			}
		}
		return c.Move(ctx, o)
	}, func(m api.Moved) string {
		switch {
		case dryRun:
			return formatMoved(m) + "Nothing is changed.\n"
		case yes:
			return formatMoved(m) + "The position is changed.\n"
		}
		return "The position is changed.\n"
	})
	cmd.Args = exactly(1)
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "only show what would happen")
	return cmd
}

func formatListing(l api.Listing) string {
	tables := abridge(l.Tables, 10, ", ")
	if l.AnyTable {
		tables = strings.TrimPrefix(tables+", perhaps any", ", ")
	}
	text := fmt.Sprintf("cause    %s\nskips    %d transaction(s), committed from %s to %s\n         %s\ntables   %s\nid       %s\n",
		escape(l.Cause), len(l.Transactions), stamp(l.First), stamp(l.Last), abridge(l.Transactions, 5, "\n         "), tables, escape(l.ID))
	if l.Incomplete != "" {
		text += "note     " + escape(l.Incomplete) + "\n"
	}
	return text + "All that these transactions changed is left out of the stream. Those between them are published.\n"
}

// abridge joins so many items from each end of a list.
func abridge(items []string, ends int, separator string) string {
	if left := len(items) - 2*ends; left > 1 {
		gap := fmt.Sprintf("… %d more, which --dry-run --json lists", left)
		items = slices.Concat(items[:ends], []string{gap}, items[ends+left:])
	}
	shown := make([]string, len(items))
	for i, item := range items {
		shown[i] = escape(item)
	}
	return strings.Join(shown, separator)
}

func formatMoved(m api.Moved) string {
	if m.Listing != nil {
		return formatListing(*m.Listing)
	}
	count := func(t api.Transactions) string {
		switch {
		case m.Unknown:
			return "unknown, since the source lacks the binlog that was read"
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
