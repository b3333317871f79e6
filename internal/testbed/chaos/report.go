package main

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// tally counts outcomes.
type tally struct{ faults, effective, leader, flowing, overlapped int }

// tally counts the faults of one kind, or all of them if name is empty.
func (in *injector) tally(name string) tally {
	var sum tally
	count := func(n *int, ok bool) {
		if ok {
			*n++
		}
	}
	for _, o := range in.log {
		if name == "" || o.name == name {
			sum.faults++
			count(&sum.effective, o.effective)
			count(&sum.leader, o.leader && !o.shared)
			count(&sum.flowing, o.flowing)
			count(&sum.overlapped, o.overlapped)
		}
	}
	return sum
}

func (in *injector) printTally() {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "\nfault\tcount\ttook effect\ton the leader\twhile streaming\tduring another")
	line := func(name string, n tally, shared bool) {
		leader := strconv.Itoa(n.leader)
		if shared {
			leader = "-"
		}
		fmt.Fprintf(w, "%s\t%d\t%d\t%s\t%d\t%d\n", name, n.faults, n.effective, leader, n.flowing, n.overlapped)
	}
	for _, k := range slices.Compact(newRound()) {
		line(k.name, in.tally(k.name), k.shared || k.consumer)
	}
	line("all", in.tally(""), false)
	_ = w.Flush() // standard output
}

// checkFaults fails a run whose faults hit too little for the audit to mean
// anything, or that made a replica ask for a person.
func checkFaults(t rig.T, in *injector, messages []rig.Message, writers []string) {
	// Transactions are counted, since one large one at the end can have more events than all the rest.
	var commits, during int
	for _, m := range messages {
		if !m.Commit {
			continue
		}
		commits++
		if m.Stored.Before(in.ended) {
			during++
		}
	}
	all := in.tally("")
	takeovers := len(slices.Compact(writers)) - 1
	fmt.Printf("\n%d faults in %v: %d takeovers, %d events reached NATS a second time\n",
		all.faults, in.ended.Sub(in.began).Round(time.Second), takeovers, in.observer.traffic().repeats)
	in.printSlowest(messages)

	if takeovers*10 < all.faults {
		t.Errorf("only %d takeovers in %d faults", takeovers, all.faults)
	}
	if all.flowing*4 < all.faults || all.effective*2 < all.faults {
		t.Errorf("of %d faults only %d took effect and %d met a moving stream", all.faults, all.effective, all.flowing)
	}
	if during*2 < commits {
		t.Errorf("only %d of %d transactions were stored while the faults went on", during, commits)
	}
	for _, name := range essential() {
		if in.tally(name).effective == 0 {
			t.Errorf("the fault %q never took effect", name)
		}
	}
	for _, r := range in.replicas {
		for line := range strings.Lines(r.checkedLog(t)) {
			if strings.Contains(line, string(api.Halted)) {
				t.Errorf("%s halted, though no fault then needed a person: %s", r.Name, line)
				break
			}
		}
	}
}

// printSlowest names the faults around the event that took longest, so that a slow recovery can be told from a long outage.
func (in *injector) printSlowest(messages []rig.Message) {
	if len(messages) == 0 {
		return
	}
	delay := func(m rig.Message) time.Duration { return m.Stored.Sub(m.Time) }
	slowest := slices.MaxFunc(messages, func(a, b rig.Message) int { return cmp.Compare(delay(a), delay(b)) })
	var names []string
	for _, o := range in.log {
		if o.at.Before(slowest.Stored) && o.mended.After(slowest.Time.Add(-time.Second)) {
			names = append(names, fmt.Sprintf("%s (%v)", o.name, o.mended.Sub(o.at).Round(100*time.Millisecond)))
		}
	}
	fmt.Printf("the slowest event took %v from commit to stream, through: %s\n",
		delay(slowest).Round(time.Millisecond), strings.Join(names, ", "))
}

// history lists the faults with times that match the replicas' logs.
func (in *injector) history() string {
	var b strings.Builder
	for i, o := range in.log {
		fmt.Fprintf(&b, "%s %d %q victim=%s leader=%t length=%v took=%v effective=%t %s\n",
			o.at.Format("2006-01-02T15:04:05.000Z07:00"), i+1, o.name, o.victim, o.leader,
			o.length.Round(time.Millisecond), o.mended.Sub(o.at).Round(time.Millisecond), o.effective, o.detail)
	}
	return b.String()
}

// keepLogs copies what explains a failure to a directory that outlives the run.
func keepLogs(t rig.T, c *cluster, history string) {
	dir, err := os.MkdirTemp("", "binlogd-chaos-")
	must(t, "keep the logs", err)
	logs := map[string]string{"faults": history}
	for _, r := range c.replicas {
		logs[r.Node] = r.Log(t)
	}
	for s := range services {
		for i, n := range c.servers[s].nodes {
			logs[fmt.Sprint(s, "-", i)] = n.Log(t)
		}
	}
	for _, consumer := range c.consumers {
		logs[consumer.name] = consumer.process.Log(t)
	}
	for name, text := range logs {
		must(t, "keep the logs", os.WriteFile(filepath.Join(dir, name+".log"), []byte(text), 0o600))
	}
	t.Errorf("the list of faults and all logs are in %s", dir)
}
