package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/feed"
)

func formatConsumerList(all []api.Consumer) string {
	if len(all) == 0 {
		return "The stream has no durable consumers.\n"
	}
	var b strings.Builder
	table := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "NAME\tRUNNING\tBACKLOG\tOLDEST\tSTUCK ON\tLOSS")
	for _, c := range all {
		running, oldest, stuck, loss := "no", "-", "-", "-"
		if c.Running {
			running = "yes"
		}
		if c.Oldest != nil && c.Oldest.Sequence > 0 {
			oldest = (time.Duration(c.Oldest.AgeSeconds) * time.Second).String()
		}
		if c.Stuck != nil {
			stuck = describeStuck(*c.Stuck)
		}
		if c.Loss != nil {
			loss = describeLoss(*c.Loss)
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\t%s\n", escape(c.Name), running, c.Backlog, oldest, stuck, loss)
	}
	_ = table.Flush() // a Builder does not fail
	return b.String()
}

func describeStuck(s api.Stuck) string {
	text := fmt.Sprint(s.Sequence)
	if s.Op != "" {
		text += fmt.Sprintf(" (%s %s)", s.Op, strings.TrimSuffix(s.DB+"."+s.Table, "."))
	}
	switch {
	case s.Batch > 0:
		text = fmt.Sprintf("a batch of %d from %s", s.Batch, text)
	case s.Transaction != "":
		text = "the transaction from " + text
	}
	text += " since " + stamp(s.Since)
	if s.Skipped {
		text += ", to be skipped"
	}
	return escape(text)
}

func describeLoss(l api.Loss) string {
	text := fmt.Sprintf("%d to %d", l.FirstSequence, l.LastSequence)
	if l.LastSequence == 0 {
		text = fmt.Sprintf("from %d on", l.FirstSequence)
	}
	text += " (" + escape(strings.ReplaceAll(l.Cause, "_", " ")) + ")"
	switch {
	case l.Accepted:
		text += ", accepted"
	case l.Reported:
		text += ", which has stopped it"
	case !l.Certain:
		text += ", not certain"
	}
	return text
}

// describeMessage returns a message as tail prints it, and its JSON if it has any. One that cannot be read must be skippable too.
func describeMessage(ctx context.Context, js jetstream.JetStream, msg *jetstream.RawStreamMsg) (string, json.RawMessage) {
	e, err := feed.Parse(feed.Message{Sequence: msg.Sequence, Subject: msg.Subject, Body: msg.Data})
	if err != nil || e.Event.Op == "" {
		return escape(fmt.Sprintf("%d bytes on %s, which are not an event", len(msg.Data), msg.Subject)), nil
	}
	e, _ = e.Whole(ctx, js) // or else the line names the object
	line := formatEntry(e, false)
	const longest = 2000 // or the question would scroll out of sight
	if len(line) > longest {
		line = strings.ToValidUTF8(line[:longest], "") + "… (--json prints all of it)"
	}
	return line, e.Body
}

func formatSkipPlan(plan api.SkipPlan, event string) string {
	label := "event"
	if plan.Stuck.Batch > 0 {
		label = "first"
	}
	return fmt.Sprintf("consumer  %s\nstuck on  %s\n%s     %s\n", describeDurable(plan.Consumer, plan.Running),
		describeStuck(plan.Stuck), label, event) + formatPlanNotes(plan.Notes)
}

func formatConsumerSkipped(done api.ConsumerSkipped) string {
	if done.Stuck.Batch > 0 {
		return fmt.Sprintf("%s is told to try the batch's events one at a time. If one holds it up, run this command again to skip that one.\n",
			escape(done.Consumer))
	}
	what := fmt.Sprint("event ", done.Stuck.Sequence)
	if done.Stuck.Transaction != "" {
		what = "the transaction " + escape(done.Stuck.Transaction)
	}
	if !done.Passed {
		return fmt.Sprintf("The skip is stored. The next instance of %s passes over %s.\n", escape(done.Consumer), what)
	}
	return fmt.Sprintf("%s has passed over %s.\n", escape(done.Consumer), what)
}

func formatRewindPlan(plan api.RewindPlan) string {
	return fmt.Sprintf("consumer  %s\nfrom      %d\nto        %d, stored at %s\nrepeats   %d event(s)\n",
		describeDurable(plan.Consumer, plan.Running), plan.From, plan.To, stamp(plan.Stored), plan.Events) + formatPlanNotes(plan.Notes)
}

func formatRewound(done api.RewindPlan) string {
	return fmt.Sprintf("%s is back at %d, and %d event(s) come again.\n", escape(done.Consumer), done.To, done.Events)
}

func describeDurable(name string, running bool) string {
	if running {
		return escape(name) + ", running"
	}
	return escape(name) + ", with no instance running"
}

func formatPlanNotes(notes []string) string {
	var b strings.Builder
	for _, note := range notes {
		b.WriteString("note      " + escape(note) + "\n")
	}
	return b.String()
}
