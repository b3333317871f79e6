// Command chaos breaks three replicas of binlogd, their servers, two consumers and the network between them at random,
// under concurrent writers. Then it audits the stream and what the consumers handled. `make chaos` runs it.
//
// The audit reads the binlog with another decoder than binlogd's. A run
// also fails if its faults achieved too little for the audit to mean anything.
package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/wait"
)

type options struct {
	seed   uint64
	faults int
	limit  time.Duration
	binary string
}

func main() {
	if journal := os.Getenv(journalVariable); journal != "" {
		if err := consume(os.Getenv(natsVariable), journal); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}

	var o options
	flag.Uint64Var(&o.seed, "seed", uint64(rand.Uint32()), "chooses the faults and the writers' statements")
	flag.IntVar(&o.faults, "faults", 1000, "how many faults to cause")
	flag.DurationVar(&o.limit, "limit", time.Hour, "cause no more faults after this long")
	flag.StringVar(&o.binary, "binary", "", "the binlogd to test, instead of one built from the checkout")
	flag.Parse()
	if flag.NArg() > 0 || o.faults < len(newRound()) || o.limit <= 0 {
		fmt.Fprintf(os.Stderr, "chaos takes only flags, a positive -limit and at least %d -faults, so that every kind occurs\n", len(newRound()))
		os.Exit(2)
	}

	fmt.Printf("seed %d: %d faults or %v, whichever comes first\n", o.seed, o.faults, o.limit)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := rig.Run(ctx, func(t rig.T) { run(t, o) })
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "\nFAIL with seed %d:\n%v\n", o.seed, err)
		os.Exit(1)
	}
	fmt.Printf("\nPASS with seed %d\n", o.seed)
}

func run(t rig.T, o options) {
	if o.binary == "" {
		o.binary = rig.Binary(t)
	}
	c := startCluster(t, rig.CopyBinary(t, o.binary))
	in := newInjector(c, o.seed)
	t.Cleanup(func() {
		if t.Failed() {
			keepLogs(t, c, in.history())
		}
	})

	stopWriters := startWriters(t, c.mysql, &c.writing, o)
	// The audit is worth making even if the faults or the recovery fail.
	attempt(t, func(t rig.T) { in.run(t, o.faults, o.limit) })
	stopWriters()
	attempt(t, c.drain)
	in.printTally()

	messages := c.stream.Read(t, 0)
	checkFaults(t, in, messages, c.writers(t))
	attempt(t, func(t rig.T) { auditConsumers(t, c.journal, messages, in.ended) })
	audit(t, c.mysql, messages)
}

// attempt calls f, whose failure fails t without ending it.
func attempt(t rig.T, f func(rig.T)) {
	if err := rig.Run(t.Context(), f); err != nil {
		t.Errorf("%v", err)
	}
}

func must(t rig.T, what string, err error) {
	if err != nil {
		t.Fatalf("%s: %v", what, err)
	}
}

// within reports whether ok came true in time. It looks more often than
// rig.Eventually, whose pauses would add up over a thousand faults.
func within(ctx context.Context, d time.Duration, ok func() bool) bool {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	for !ok() {
		if !wait.For(ctx, 10*time.Millisecond) {
			return false
		}
	}
	return true
}
