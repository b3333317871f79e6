package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/wait"
)

// storm deals the faults. The seed fixes their kinds, order and lengths, but
// not who leads at each moment, so a repeated run is alike and not identical.
type storm struct {
	*cluster
	random *rand.Rand
	deck   []*kind // what is left of it

	began, ended time.Time

	mu     sync.Mutex
	active int
	log    []*outcome
}

// card is the random part of a fault.
type card struct {
	*kind
	length, pause time.Duration
	// patient makes the fault wait for events to flow. The others may hit a recovery.
	patient   bool
	atLeader  bool
	otherwise int // the victim if not the leader
}

// outcome is what a fault met and did.
type outcome struct {
	card
	victim                      string
	at, mended                  time.Time
	leader, flowing, overlapped bool
	effective                   bool
}

func newStorm(c *cluster, seed uint64) *storm {
	return &storm{cluster: c, random: rand.New(rand.NewPCG(seed, 0))}
}

func (s *storm) draw() card {
	if len(s.deck) == 0 {
		s.deck = newDeck()
		s.random.Shuffle(len(s.deck), func(i, j int) { s.deck[i], s.deck[j] = s.deck[j], s.deck[i] })
	}
	k := s.deck[0]
	s.deck = s.deck[1:]
	return card{
		kind:      k,
		length:    between(s.random, k.least, k.most),
		pause:     between(s.random, 0, 400*time.Millisecond),
		patient:   s.random.IntN(2) == 0 || k.alone,
		atLeader:  s.random.IntN(4) > 0 && !k.shared || k.alone,
		otherwise: s.random.IntN(len(s.replicas)),
	}
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)+1))
}

// rage causes faults until there have been enough or the time is up, and returns when all are mended.
func (s *storm) rage(t rig.T, faults int, limit time.Duration) {
	s.began = time.Now()
	var wg sync.WaitGroup
	defer func() {
		wg.Wait()
		s.ended = time.Now()
	}()
	for n := 1; n <= faults && time.Since(s.began) < limit && !t.Failed(); n++ {
		s.play(t, s.draw(), &wg)
		if n%100 == 0 {
			fmt.Printf("%5d faults after %v\n", n, time.Since(s.began).Round(time.Second))
		}
	}
	// A short run has only a few chances to test fencing and a restore, and a slow machine can spoil them or not get to them.
	for _, name := range []string{lateBatch, restoreName} {
		for tries := 0; tries < 20 && s.tally(name).effective == 0 && !t.Failed(); {
			if c := s.draw(); c.name == name {
				s.play(t, c, &wg)
				tries++
			}
		}
	}
}

// play starts a fault, which then runs in wg.
func (s *storm) play(t rig.T, c card, wg *sync.WaitGroup) {
	wait.For(t.Context(), c.pause)
	if c.alone {
		wg.Wait()
		defer wg.Wait()
	}
	if c.patient && !within(t.Context(), recovery, func() bool { return s.witness.look().flowing() }) {
		t.Fatalf("no event was published for %v after fault %d", recovery, len(s.log))
	}
	f, leader := s.aim(t, c)
	o := s.begin(c, f.victim.Node, leader)
	wg.Go(func() {
		if f.needs != nil {
			defer f.needs(f).Unlock()
		}
		s.end(o, f.do(f, t))
	})
}

// aim picks a victim, and waits until no other fault holds what this one needs.
func (s *storm) aim(t rig.T, c card) (f *fault, leader string) {
	f = &fault{kind: c.kind, cluster: s.cluster, length: c.length}
	if !within(t.Context(), 2*rig.Patience, func() bool {
		_, leader = s.leases(t.Context())
		f.victim = s.replicas[c.otherwise]
		if i := slices.IndexFunc(s.replicas, func(r *replica) bool { return r.Node == leader }); c.atLeader && i >= 0 {
			f.victim = s.replicas[i]
		}
		return f.needs == nil || f.needs(f).TryLock()
	}) {
		t.Fatalf("an earlier fault never made way for %q", c.name)
	}
	return f, leader
}

func (s *storm) begin(c card, victim, leader string) *outcome {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := &outcome{card: c, victim: victim, at: time.Now(), leader: victim == leader, flowing: s.witness.look().flowing(), overlapped: s.active > 0}
	s.log = append(s.log, o)
	s.active++
	return o
}

func (s *storm) end(o *outcome, effective bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o.effective, o.mended = effective, time.Now()
	s.active--
}
