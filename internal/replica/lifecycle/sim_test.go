package lifecycle_test

// The simulation runs three replicas against fakes of etcd, the stream and the source, on a clock of its own. Their
// state machines, writers, resume rule and binlog readers are the product's. A seed decides everything, so a schedule
// that fails can be replayed.

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/binlogd/binlogd/sink"
)

var (
	replaySeed = flag.Uint64("seed", 0, "replay one schedule of the simulation, and print its steps")
	schedules  = flag.Uint64("schedules", 2000, "how many schedules to simulate")
)

const replayCommand = "go test ./internal/replica/lifecycle -run 'TestSimulation$'"

func TestSimulation(t *testing.T) {
	if *replaySeed != 0 {
		w := newWorld(*replaySeed)
		w.trace = t.Output()
		if err := w.play(); err != nil {
			t.Fatal(err)
		}
		return
	}
	var mu sync.Mutex
	var wg sync.WaitGroup
	reached := map[milestone]int{}
	workers := uint64(runtime.GOMAXPROCS(0))
	for first := range workers {
		wg.Go(func() {
			for seed := first + 1; seed <= *schedules && !t.Failed(); seed += workers {
				w := newWorld(seed)
				if err := w.play(); err != nil {
					t.Errorf("seed %d: %v\nreplay it with: %s -seed %[1]d", seed, err, replayCommand)
				}
				mu.Lock()
				for m := range w.reached {
					reached[m]++
				}
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	if t.Failed() {
		return
	}
	for _, m := range []milestone{
		staleWriterRefused, batchCutShort, resumedInTransaction, resumedInXA, searchedForXA, resumedFromEtcd,
		recordInParts, positionLost, disconnectConfirmed, ordersFromStream, ordersFromMemory, handedOver, wokeUnderSuccessor,
		resumedWithClockAhead, ranWithoutEtcd, fencedWithoutEtcd, orderedWithoutEtcd, leaseResumed, yielded, stallEnded, gaveUp,
	} {
		t.Logf("%5d schedules: %s", reached[m], m)
		if reached[m] == 0 {
			t.Errorf("the faults have become too mild: no schedule got to %q", m)
		}
	}
}

func TestSimulationCatchesAStreamWithoutTheSequenceCheck(t *testing.T) {
	for seed := range uint64(200) {
		w := newWorld(seed + 1)
		w.stream.unguarded = true
		err := w.play()
		if !errors.Is(err, errNotOnce) {
			continue
		}
		again := newWorld(seed + 1)
		again.stream.unguarded = true
		if replayed := again.play(); replayed == nil || replayed.Error() != err.Error() {
			t.Errorf("seed %d failed with %q, but its replay with %q", seed+1, err, replayed)
		}
		return
	}
	t.Error("no schedule lost or repeated a change")
}

// milestone is a hard case. Some schedule must get to each.
type milestone string

const (
	staleWriterRefused    milestone = "the stream refused a stale writer"
	batchCutShort         milestone = "a batch was stored in part"
	resumedInTransaction  milestone = "a run resumed inside a transaction"
	resumedInXA           milestone = "a run resumed with an XA transaction open"
	searchedForXA         milestone = "a run resumed without a list of the open XA transactions"
	recordInParts         milestone = "a run resumed from a record in several parts"
	resumedFromEtcd       milestone = "a run resumed from etcd's copy"
	positionLost          milestone = "both copies of the position were lost"
	disconnectConfirmed   milestone = "a disconnect was confirmed"
	ordersFromStream      milestone = "etcd got its orders back from the stream"
	ordersFromMemory      milestone = "etcd got its orders back from a replica"
	handedOver            milestone = "a leader handed over"
	wokeUnderSuccessor    milestone = "a frozen run woke under its successor"
	resumedWithClockAhead milestone = "a run resumed inside a transaction whose time had gone back"
	ranWithoutEtcd        milestone = "a run began and went live without etcd"
	fencedWithoutEtcd     milestone = "an acting leader found that the stream was no longer its own"
	orderedWithoutEtcd    milestone = "a leader took an order without etcd"
	leaseResumed          milestone = "a leader came back to its lease and its term"
	yielded               milestone = "an acting leader was asked to leave the stream to an elected one"
	stallEnded            milestone = "a stalled run was ended"
	gaveUp                milestone = "a replica gave up on a wedged run"
)

const (
	ms       = time.Millisecond
	leaseTTL = 2 * time.Second
	timeout  = 400 * ms
	patience = 3 * time.Second
	forever  = 24 * time.Hour
)

// server is one of the three things that a replica talks to.
type server int

const (
	toEtcd server = iota
	toStream
	toSource
)

func (s server) String() string { return [...]string{"etcd", "the stream", "the source"}[s] }

// outages holds the time at which each server can be reached again.
type outages [3]time.Duration

// world is one schedule.
type world struct {
	rng    *rand.Rand
	epoch  time.Time
	now    time.Duration // since epoch
	timers []timer       // the next is last

	etcd   fakeEtcd
	stream fakeStream
	source fakeSource
	audit  audit
	hosts  [3]host
	down   outages
	// stormy makes requests slow, loses replies and cuts batches short.
	stormy bool

	failure error
	reached map[milestone]bool
	trace   io.Writer
}

type timer struct {
	at   time.Duration
	fire func()
}

func newWorld(seed uint64) *world {
	w := &world{rng: rand.New(rand.NewPCG(seed, 0)), epoch: time.Unix(1_800_000_000, 0), reached: map[milestone]bool{}}
	w.etcd.world, w.stream.world, w.source.world, w.audit.world = w, w, w, w
	w.source.changes = map[string]change{}
	w.audit.marks, w.audit.lastMarks = map[string]string{}, map[rune]string{}
	w.source.mariaDB = w.oneIn(3)
	w.source.byFile = !w.source.mariaDB && seed%2 == 1
	// Small batches and frequent records put more of their edges in a schedule. Small messages split the records.
	w.stream.limits = sink.Limits{Message: 1 << 20, Count: 32, Age: 20 * time.Second, Batches: true}
	if w.oneIn(4) {
		w.stream.limits.Message = sink.HeaderRoom + 300
	}
	w.etcd.leases = map[string]time.Duration{}
	for i := range w.hosts {
		w.hosts[i].name = string(rune('a' + i))
	}
	return w
}

func (w *world) clock() time.Time { return w.epoch.Add(w.now) }

func (w *world) after(d time.Duration, fire func()) {
	i := len(w.timers)
	for i > 0 && w.timers[i-1].at <= w.now+d {
		i--
	}
	w.timers = slices.Insert(w.timers, i, timer{w.now + d, fire})
}

// pass lets d go by.
func (w *world) pass(d time.Duration) {
	end := w.now + d
	for n := len(w.timers); n > 0 && w.timers[n-1].at <= end && w.failure == nil; n = len(w.timers) {
		next := w.timers[n-1]
		w.timers, w.now = w.timers[:n-1], next.at
		next.fire()
	}
	w.now = end
}

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rng.Int64N(int64(d))) }

func (w *world) oneIn(n int) bool { return w.rng.IntN(n) == 0 }

// mishap is true one time in n, while the storm lasts.
func (w *world) mishap(n int) bool { return w.stormy && w.oneIn(n) }

func (w *world) reach(m milestone) { w.reached[m] = true }

func (w *world) reachIf(m milestone, reached bool) {
	if reached {
		w.reach(m)
	}
}

func (w *world) failf(format string, args ...any) {
	if w.failure == nil {
		w.failure = fmt.Errorf("at %v: %w", w.now.Round(ms), fmt.Errorf(format, args...))
	}
}

func (w *world) logf(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%8.3f %s\n", w.now.Seconds(), fmt.Sprintf(format, args...))
	}
}
