// Command bench measures binlogd on real servers, and prints tables for each
// suite that is named, or for all. `make bench` runs it, and `make soak` runs it with -soak.
//
// A figure counts only if the stream then holds every event that it should.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// suite is one kind of measurements. It starts its own servers, which end with t.
type suite struct {
	name string
	// rounds is how often each figure is measured, unless the user says otherwise.
	rounds int
	run    func(t rig.T, rounds int) []table
	// extra marks a part of another suite, which runs only when it is named.
	extra bool
}

func suites() []suite {
	return []suite{
		{name: "throughput", rounds: 3, run: throughput(workloads()...)},
		{name: "headline", rounds: 3, run: throughput(headline()), extra: true},
		{name: "network", rounds: 3, run: network},
		{name: "latency", rounds: 3, run: latency},
		{name: "memory", rounds: 1, run: memory},
		{name: "snapshot", rounds: 3, run: snapshot},
		{name: "backfill", rounds: 3, run: backfill},
		{name: "definitions", rounds: 3, run: definitions},
		{name: "consumers", rounds: 3, run: consumers},
		{name: "java", rounds: 3, run: javaConsumers, extra: true},
		{name: "find", rounds: 5, run: find},
		{name: "takeover", rounds: 7, run: takeover},
	}
}

func main() {
	rounds := flag.Uint("rounds", 0, "how often to measure each figure, instead of the suite's own number")
	soakFor := flag.Duration("soak", 0, "instead of the suites, keep three replicas under full load for this long, and fail on any handover")
	flag.Parse()
	chosen, err := choose(flag.Args())
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if *soakFor > 0 {
		chosen = []suite{{name: "soak", run: func(t rig.T, _ int) []table { return soak(t, *soakFor) }}}
	}
	if err := run(chosen, int(*rounds)); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// choose takes names that are separated by spaces or commas.
func choose(args []string) ([]suite, error) {
	all := suites()
	var known []string
	for _, s := range all {
		known = append(known, s.name)
	}
	var chosen []suite
	for name := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(args, " "), ",", " ")) {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("there is no suite %q; choose from: %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, all[i])
	}
	if len(chosen) == 0 {
		return slices.DeleteFunc(all, func(s suite) bool { return s.extra }), nil
	}
	return chosen, nil
}

func run(chosen []suite, rounds int) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	fmt.Printf("%s %s/%s, %d CPUs\n", runtime.Version(), runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	for _, s := range chosen {
		fmt.Printf("\n## %s\n", s.name)
		err := rig.Run(ctx, func(t rig.T) {
			for _, result := range s.run(t, cmp.Or(rounds, s.rounds)) {
				fmt.Print("\n", result)
			}
		})
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}
