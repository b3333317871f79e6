package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/consumers"
	"github.com/binlogd/binlogd/internal/dial"
)

const consumersParts = config.PartEnv | config.PartNATS

func (p Program) consumersCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "consumers",
		Short:   "List the durable consumers, with their backlog and what holds them up",
		Example: "  binlogd consumers --env dev --nats-url nats://127.0.0.1:4222",
	}
	config.AddFlags(cmd.Flags(), consumersParts|config.PartEtcd|config.PartAdmin)
	cmd.Flags().String("admin", "", "`URL` of a replica's admin API, to ask for the losses that NATS does not show")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return p.withConsumers(cmd, func(ctx context.Context, c consumers.Client) error {
			all, err := c.List(ctx)
			if err != nil {
				return err
			}
			if p.namesReplica(cmd) {
				if err := addLeadersLosses(ctx, anyReplica{Program: p, cmd: cmd}, all.List); err != nil {
					_, _ = fmt.Fprintln(p.Stderr, "Losses that only the leader sees are not shown:", escape(err.Error()))
				}
			}
			if *asJSON {
				return printJSON(p.Stdout, all)
			}
			_, err = io.WriteString(p.Stdout, formatConsumerList(all.List))
			return err
		})
	}
	cmd.AddCommand(p.skipEventCommand(), p.rewindCommand())
	return cmd
}

// addLeadersLosses fills in the losses that show only to one who has been watching.
func addLeadersLosses(ctx context.Context, replica anyReplica, all []api.Consumer) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	activity, err := replica.Activity(ctx)
	if err != nil {
		return err
	}
	if activity.Consumers == nil {
		return errors.New(cmp.Or(activity.Unavailable, "the leader has no recent measurement"))
	}
	for _, seen := range activity.Consumers.List {
		i := slices.IndexFunc(all, func(c api.Consumer) bool { return c.Name == seen.Name })
		// What a library has reported, NATS shows as it is now.
		if i >= 0 && all[i].Loss == nil && seen.Loss != nil && !seen.Loss.Reported {
			all[i].Loss = seen.Loss
		}
	}
	return nil
}

// withConsumers connects to NATS for f. A missing permission ends f at once, and is its error.
func (p Program) withConsumers(cmd *cobra.Command, f func(context.Context, consumers.Client) error) error {
	cfg, err := p.load(cmd, config.Input{Parts: consumersParts})
	if err != nil {
		return err
	}
	ctx, deny := context.WithCancelCause(cmd.Context())
	defer deny(nil)
	js, err := consumers.Dial(cfg.NATS, "binlogd consumers", dial.OnDenied(deny))
	if err != nil {
		return err
	}
	defer js.Conn().Close()
	err = f(ctx, consumers.Client{JS: js, Env: cfg.Env})
	if err != nil && ctx.Err() != nil && cmd.Context().Err() == nil {
		return context.Cause(ctx)
	}
	return err
}

// agree shows a plan, and asks unless yes is set.
func (p Program) agree(ctx context.Context, plan, question string, yes bool) error {
	_, _ = io.WriteString(p.Stderr, plan)
	if yes {
		return nil
	}
	return p.confirm(ctx, question)
}

// skippedEvent is what a skip prints as JSON.
type skippedEvent struct {
	api.ConsumerSkipped
	// Event is absent if the message is not JSON.
	Event json.RawMessage `json:"event,omitempty"`
}

func (p Program) skipEventCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "skip NAME", Short: "Show the event that a consumer is stuck on, and pass over it", Args: exactly(1)}
	config.AddFlags(cmd.Flags(), consumersParts)
	asJSON, yes := jsonFlag(cmd), cmd.Flags().Bool("yes", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return p.withConsumers(cmd, func(ctx context.Context, c consumers.Client) error {
			plan, err := c.PlanSkip(ctx, args[0])
			if err != nil {
				return err
			}
			msg, err := c.Event(ctx, plan.Stuck.Sequence)
			if err != nil {
				return err
			}
			line, body := describeMessage(ctx, c.JS, msg)
			question := "Pass over it?"
			if plan.Stuck.Batch > 0 {
				question = "Take the batch apart?"
			}
			if err := p.agree(ctx, formatSkipPlan(plan, line), question, *yes); err != nil {
				return err
			}
			done, err := c.Skip(ctx, plan)
			switch {
			case err != nil:
				return err
			case *asJSON:
				return printJSON(p.Stdout, skippedEvent{ConsumerSkipped: done, Event: body})
			}
			_, err = io.WriteString(p.Stdout, formatConsumerSkipped(done))
			return err
		})
	}
	return cmd
}

func (p Program) rewindCommand() *cobra.Command {
	const short = "Send a consumer back, so that its events come again from a time or a sequence on"
	cmd := &cobra.Command{
		Use: "rewind NAME TIME|SEQUENCE", Short: short, Long: short + ".\n\n" + timeForms, Args: exactly(2),
		Example: "  binlogd consumers rewind search '90m ago'\n  binlogd consumers rewind search 18204",
	}
	config.AddFlags(cmd.Flags(), consumersParts)
	asJSON, yes := jsonFlag(cmd), cmd.Flags().Bool("yes", false, "do not ask")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		target, err := parseRewindTarget(args[1], time.Now())
		if err != nil {
			return err
		}
		return p.withConsumers(cmd, func(ctx context.Context, c consumers.Client) error {
			plan, err := c.PlanRewind(ctx, args[0], target)
			if err != nil {
				return err
			}
			if err := p.agree(ctx, formatRewindPlan(plan), "Send it back?", *yes); err != nil {
				return err
			}
			done, err := c.Rewind(ctx, plan)
			switch {
			case err != nil:
				return err
			case *asJSON:
				return printJSON(p.Stdout, done)
			}
			_, err = io.WriteString(p.Stdout, formatRewound(done))
			return err
		})
	}
	return cmd
}

func parseRewindTarget(text string, now time.Time) (api.RewindTarget, error) {
	if sequence, err := strconv.ParseUint(text, 10, 64); err == nil && sequence > 0 {
		return api.RewindTarget{Sequence: sequence}, nil
	}
	if at, ok := parseTime(text, now); ok {
		return api.RewindTarget{Time: at}, nil
	}
	return api.RewindTarget{}, usagef("give a sequence from 1 on, or a time such as 22:00, '90m ago' or 2026-12-25T22:00:00Z")
}
