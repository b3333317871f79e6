package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/admin"
	"github.com/binlogd/binlogd/internal/api"
)

func (p Program) snapshotCommand() *cobra.Command {
	var o admin.SnapshotOrder
	var detach bool
	var last api.Snapshot
	cmd := remoteCommand(p, "snapshot DB.TABLE...", "Publish the rows that tables hold now, as read events",
		func(ctx context.Context, c admin.Client, args []string) (api.Snapshot, error) {
			o.Tables = args
			o.By = userName()
			s, err := c.Snapshot(ctx, o)
			if err == nil && !detach {
				s, err = p.follow(ctx, c, s)
			}
			last = s
			return s, err
		}, formatSnapshot)
	cmd.Args = func(_ *cobra.Command, args []string) error {
		if len(args) == 0 {
			return usagef("name the tables, as in binlogd snapshot shop.orders or binlogd snapshot 'shop.*'")
		}
		return nil
	}
	cmd.PostRunE = func(*cobra.Command, []string) error {
		if last.State == api.Failed || last.State == api.Cancelled {
			return fmt.Errorf("snapshot %s is incomplete", last.ID)
		}
		return nil
	}
	cmd.Example = "  binlogd snapshot shop.orders\n" +
		"  binlogd snapshot shop.orders --from 1000 --to 1999 --rate 500\n" +
		"  binlogd snapshot 'shop.*' --for search --detach"
	cmd.Flags().StringArrayVar((*[]string)(&o.From), "from", nil, "`value` of the first key to read; repeat it for a key's further columns")
	cmd.Flags().StringArrayVar((*[]string)(&o.To), "to", nil, "`value` of the last key to read, likewise")
	cmd.Flags().IntVar(&o.Rate, "rate", 0, "most `rows` a second (default: the replicas' snapshot.rate)")
	cmd.Flags().StringVar(&o.For, "for", "", "send the rows only to the consumer whose durable has this `name`")
	cmd.Flags().BoolVar(&detach, "detach", false, "do not wait for the end")

	cancel := remoteCommand(p, "cancel ID", "End a snapshot where it is, or the warning about one that has failed",
		func(ctx context.Context, c admin.Client, args []string) (api.Snapshot, error) {
			return c.CancelSnapshot(ctx, args[0], admin.CancelOrder{By: userName()})
		}, formatSnapshot)
	cancel.Args = exactly(1)
	cmd.AddCommand(cancel, remoteCommand(p, "list", "List the snapshots that are not over, and the last few that are",
		func(ctx context.Context, c admin.Client, _ []string) (api.Snapshots, error) { return c.Snapshots(ctx) }, formatSnapshots))
	return cmd
}

const (
	followEvery = 200 * time.Millisecond
	// followTimeout is how long to go on without news of the snapshot. It outlasts a restart of all replicas.
	followTimeout = time.Minute
)

// follow shows a snapshot's progress until it is over. The replica that took the order may die meanwhile.
func (p Program) follow(ctx context.Context, c admin.Client, s api.Snapshot) (api.Snapshot, error) {
	meter := newProgressMeter(p.Stderr)
	defer meter.close()
	ticker := time.NewTicker(followEvery)
	defer ticker.Stop()
	var env string
	urls := []string{c.URL}
	for heard := time.Now(); !s.State.Over(); {
		status, err := askAny(ctx, c, env, urls)
		if i := slices.IndexFunc(status.Snapshots, func(listed api.Snapshot) bool { return listed.ID == s.ID }); i >= 0 {
			s = status.Snapshots[i]
			env = status.Env
			heard = time.Now()
			for _, m := range status.Members {
				if !slices.Contains(urls, m.Admin) {
					urls = append(urls, m.Admin)
				}
			}
			meter.show(s, status.EnvState, heard)
		} else if time.Since(heard) > followTimeout {
			return s, errors.Join(fmt.Errorf("no replica tells of snapshot %s any more; see binlogd snapshot list", s.ID), err)
		} else if err != nil && ctx.Err() == nil {
			meter.show(s, "", time.Now())
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return s, fmt.Errorf("snapshot %s goes on; to end it, run binlogd snapshot cancel %[1]s", s.ID)
		}
	}
	return s, nil
}

// askAny returns the status from the first replica of env that answers.
func askAny(ctx context.Context, c admin.Client, env string, urls []string) (status api.Status, err error) {
	for _, url := range urls {
		c.URL = url
		status, err = statusOf(ctx, c, env)
		if err == nil {
			return status, nil
		}
	}
	return api.Status{}, err
}

func describeSnapshot(s api.Snapshot) string {
	text := string(s.State)
	switch {
	case s.State == api.Running && s.HasEstimate():
		text += fmt.Sprintf(": %d of about %d rows, %d of %d tables", s.Rows, s.RowsEstimate, s.TablesDone+s.TablesFailed, s.TablesTotal)
	case s.State == api.Running:
		text += fmt.Sprintf(": %d rows so far, %d of %d tables", s.Rows, s.TablesDone+s.TablesFailed, s.TablesTotal)
	case !s.Started.IsZero():
		text += fmt.Sprintf(": %d rows from %d of %d tables in %s",
			s.Rows, s.TablesDone, s.TablesTotal, s.Ended.Sub(s.Started).Round(100*time.Millisecond))
	}
	text += describeRange(s)
	if s.Error != "" {
		text += "; " + s.Error
	}
	return text
}

func describeRange(s api.Snapshot) string {
	bound := func(word string, values api.Bound) string {
		switch len(values) {
		case 0:
			return ""
		case 1:
			return word + values[0]
		}
		return word + "(" + strings.Join(values, ", ") + ")"
	}
	switch {
	case s.RangeWithheld:
		return ", a range of keys"
	case len(s.From)+len(s.To) == 0:
		return ""
	}
	return ", keys" + bound(" from ", s.From) + bound(" up to ", s.To)
}

func formatSnapshot(s api.Snapshot) string {
	text := escape("snapshot "+s.ID+" "+describeSnapshot(s)) + "\n"
	for _, f := range s.Failures {
		text += "  " + escape(f.Table+": "+f.Error) + "\n"
	}
	if more := s.TablesFailed - len(s.Failures); more > 0 {
		text += fmt.Sprintf("  %d more tables failed; see the leader's log\n", more)
	}
	return text
}

func formatSnapshots(list api.Snapshots) string {
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(table, "ID\tASKED\tTABLES\tSTATE\n")
	for _, s := range list.Snapshots {
		patterns := strings.Join(s.Tables, ", ")
		if patterns == "" {
			patterns = "all"
		}
		if s.For != "" {
			patterns += " for " + s.For
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", escape(s.ID), stamp(s.Asked), escape(patterns), escape(describeSnapshot(s)))
	}
	_ = table.Flush() // a Builder takes every write
	return b.String()
}
