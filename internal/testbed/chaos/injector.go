package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/wait"
)

// An injector causes the faults. The seed fixes their kinds, order and lengths, but
// not who leads at each moment, so a repeated run is alike and not identical.
type injector struct {
	*cluster
	random *rand.Rand
	round  []*kind // what is left of the present round

	began, ended time.Time

	mu     sync.Mutex
	active int
	log    []*outcome
}

// A plan is the random part of a fault.
type plan struct {
	*kind
	length, pause time.Duration
	// awaitFlow makes the fault wait for events to flow. The others may hit a recovery.
	awaitFlow bool
	atLeader  bool
	otherwise int    // the victim if not the leader
	seed      uint64 // of the fault's own choices
}

// outcome is what a fault met and did.
type outcome struct {
	plan
	victim, detail              string
	at, mended                  time.Time
	leader, flowing, overlapped bool
	effective                   bool
}

func newInjector(c *cluster, seed uint64) *injector {
	return &injector{cluster: c, random: rand.New(rand.NewPCG(seed, 0))}
}

func (in *injector) next() plan {
	if len(in.round) == 0 {
		in.round = in.shuffledRound()
	}
	k := in.round[0]
	in.round = in.round[1:]
	return plan{
		kind:      k,
		length:    between(in.random, k.least, k.most),
		pause:     between(in.random, 0, 300*ms),
		awaitFlow: in.random.IntN(3) == 0 || k.alone,
		atLeader:  in.random.IntN(4) > 0 && !k.shared || k.alone,
		otherwise: in.random.IntN(len(in.replicas) * len(in.consumers)),
		seed:      in.random.Uint64(),
	}
}

// shuffledRound keeps the faults that run alone together, so that the others have to end only once a round.
func (in *injector) shuffledRound() []*kind {
	round := newRound()
	in.random.Shuffle(len(round), func(i, j int) { round[i], round[j] = round[j], round[i] })
	var alone, others []*kind
	for _, k := range round {
		if k.alone {
			alone = append(alone, k)
		} else {
			others = append(others, k)
		}
	}
	return slices.Insert(others, in.random.IntN(len(others)), alone...)
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)+1))
}

// run causes faults until there have been enough or the time is up, and returns when all are mended.
func (in *injector) run(t rig.T, faults int, limit time.Duration) {
	in.began = time.Now()
	var wg sync.WaitGroup
	defer func() {
		wg.Wait()
		in.ended = time.Now()
	}()
	for n := 1; n <= faults && time.Since(in.began) < limit && !t.Failed(); n++ {
		in.start(t, in.next(), &wg)
		if n%100 == 0 {
			fmt.Printf("%5d faults after %v, %d events\n", n, time.Since(in.began).Round(time.Second), in.observer.traffic().events)
		}
	}
	// A short run has only a few chances to test these, and a slow machine can spoil them or not get to them.
	for _, name := range essential() {
		for tries := 0; tries < 20 && in.tally(name).effective == 0 && !t.Failed(); {
			if p := in.next(); p.name == name {
				in.start(t, p, &wg)
				tries++
			}
		}
	}
}

// start starts a fault, which then runs in wg.
func (in *injector) start(t rig.T, p plan, wg *sync.WaitGroup) {
	wait.For(t.Context(), p.pause)
	if p.alone {
		wg.Wait()
		defer wg.Wait()
		in.settle(t)
	}
	if p.awaitFlow && !within(t.Context(), recovery, func() bool { return in.observer.traffic().flowing() }) {
		t.Fatalf("no event was published for %v after fault %d", recovery, len(in.log))
	}
	f, leader := in.pickVictim(t, p)
	o := in.begin(p, f.client.name, leader)
	wg.Go(func() {
		if f.needs != nil {
			defer f.needs(f).Unlock()
		}
		var effective bool
		defer func() { in.end(o, effective, f.detail) }() // also if the fault fails the run
		effective = f.do(f, t)
	})
}

// pickVictim picks a victim, and waits until no other fault holds what this one needs.
func (in *injector) pickVictim(t rig.T, p plan) (f *fault, leader string) {
	f = &fault{kind: p.kind, cluster: in.cluster, length: p.length, random: rand.New(rand.NewPCG(p.seed, 0))}
	if !within(t.Context(), 2*rig.Patience, func() bool {
		_, leader = in.leases(t.Context())
		leader = cmp.Or(leader, in.observer.traffic().writer)
		f.victim = in.replicas[p.otherwise%len(in.replicas)]
		if i := slices.IndexFunc(in.replicas, func(r *replica) bool { return r.Node == leader }); p.atLeader && i >= 0 {
			f.victim = in.replicas[i]
		}
		f.client = &f.victim.client
		if p.consumer {
			f.client = in.consumers[p.otherwise%len(in.consumers)]
		}
		return f.needs == nil || f.needs(f).TryLock()
	}) {
		t.Fatalf("an earlier fault never made way for %q", p.name)
	}
	return f, leader
}

func (in *injector) begin(p plan, victim, leader string) *outcome {
	in.mu.Lock()
	defer in.mu.Unlock()
	o := &outcome{
		plan: p, victim: victim, at: time.Now(),
		leader: victim == leader, flowing: in.observer.traffic().flowing(), overlapped: in.active > 0,
	}
	in.log = append(in.log, o)
	in.active++
	return o
}

func (in *injector) end(o *outcome, effective bool, detail string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	o.effective, o.detail = effective, detail
	o.mended = time.Now()
	in.active--
}
