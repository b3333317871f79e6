//go:build interop

package libraries

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

var (
	seed   = flag.Uint64("seed", 1, "of the faults' order and lengths")
	rounds = flag.Int("rounds", 1, "how often each fault meets each instance")
)

const faultAckWait = time.Second

// journal notes the calls of all instances, and can catch an instance in one.
type journal struct {
	mu sync.Mutex
	// handled holds the sequence of each call that was let succeed.
	handled []uint64
	// victim is the instance whose next call goes to caught, and is neither answered nor noted.
	victim string
	caught chan *call
}

func (j *journal) respond(c *call) {
	j.mu.Lock()
	catch := c.Instance == j.victim
	if catch {
		j.victim = ""
	}
	j.mu.Unlock()
	if catch {
		j.caught <- c
		return
	}
	time.Sleep(2 * time.Millisecond) // the handler's work, which makes turns long
	j.release(c)
}

func (j *journal) release(c *call) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.handled = append(j.handled, c.Changes[0].Sequence)
	c.succeed()
}

// catch waits until the instance is in a call.
func (j *journal) catch(t *testing.T, f *fixture, in *instance) *call {
	t.Helper()
	j.mu.Lock()
	j.victim = in.Name
	j.mu.Unlock()
	f.eventually(t, in.Name+" to get a change", func() error {
		if len(j.caught) == 0 {
			return errors.New("it has none")
		}
		return nil
	})
	return <-j.caught
}

// audit requires that every message was handled, and none for the first time before an earlier one of its lane.
func (j *journal) audit(t *testing.T, messages []rig.Message, lane func(rig.Message) string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	firstCall := map[uint64]int{}
	for i, sequence := range slices.Backward(j.handled) {
		firstCall[sequence] = i
	}
	latest := map[string]int{}
	for _, m := range messages {
		call, handled := firstCall[m.Sequence]
		if !handled {
			t.Fatalf("change %d was skipped", m.Sequence)
		}
		if call < latest[lane(m)] {
			t.Fatalf("change %d has overtaken an earlier one", m.Sequence)
		}
		latest[lane(m)] = call
	}
	t.Logf("seed %d: %d changes, and %d calls that were repeats", *seed, len(messages), len(j.handled)-len(messages))
}

// fault is done to an instance that is in a call.
type fault func(in *instance, running *call)

func (j *journal) faults(t *testing.T, random *rand.Rand) []fault {
	freeze := func(least time.Duration) fault {
		length := least + time.Duration(random.Int64N(int64(faultAckWait/2)))
		return func(in *instance, running *call) {
			in.Freeze(t)
			j.release(running)
			time.Sleep(length)
			in.Thaw(t)
		}
	}
	kill := func(in *instance, _ *call) { in.kill(t) }
	stop := func(in *instance, running *call) {
		check(t, syscall.Kill(in.PID(), syscall.SIGTERM))
		j.release(running)
		in.mayEnd = true
		if code := in.Wait(t); code != 0 {
			t.Fatalf("%s exits with %d on SIGTERM", in.Name, code)
		}
	}
	return []fault{kill, stop, freeze(0), freeze(faultAckWait * 3 / 4), freeze(2 * faultAckWait)}
}

// Each library runs beside Java. test/upgrade has two instances of Go.
func TestUnderFaultsNothingIsSkippedOrOvertaken(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		for concurrency, lane := range map[int]func(rig.Message) string{
			1: func(rig.Message) string { return "" },
			8: func(m rig.Message) string { return string(m.Key) },
		} {
			t.Run(fmt.Sprint("concurrency ", concurrency), func(t *testing.T) {
				t.Parallel()
				runFaults(t, []library{l, java}, concurrency, lane)
			})
		}
	})
}

// runFaults shares a durable between one instance of each of the libraries.
func runFaults(t *testing.T, libraries []library, concurrency int, lane func(rig.Message) string) {
	java.command(t) // so that no backlog grows during the build
	f := newFixture(t)
	ledger := rig.NewLedger(t, mysql, f.Name)
	j := &journal{caught: make(chan *call, 1)}
	f.respondWith(j.respond)
	f.config.AckWaitMillis, f.config.Concurrency = faultAckWait.Milliseconds(), concurrency
	rows := f.on(wire.Table, rig.LedgerTable)
	var instances []*instance
	for _, l := range libraries {
		instances = append(instances, f.start(t, l, rows))
	}
	writer := ledger.StartWriter(t, 50*time.Millisecond)

	random := rand.New(rand.NewPCG(*seed, uint64(concurrency)))
	for range *rounds {
		faults := j.faults(t, random)
		for _, n := range random.Perm(len(faults) * len(instances)) {
			i := n % len(instances)
			ledger.Insert(t, 50+random.IntN(100)) // a backlog, so that the fault meets a turn that reads ahead
			faults[n/len(instances)](instances[i], j.catch(t, f, instances[i]))
			if instances[i].mayEnd {
				instances[i] = f.start(t, libraries[i], rows)
			}
		}
	}
	writer.Stop()
	messages := slices.DeleteFunc(ledger.Audit(t, f.stream), func(m rig.Message) bool { return m.Table != rig.LedgerTable })
	// The slower the machine, the longer the backlog. So only a durable that stands still runs out of time.
	for left := uint64(len(messages)) + 1; left > 0; {
		left = f.awaitDurable(t, "move on", func(c *jetstream.ConsumerInfo) bool { return c.NumPending < left }).NumPending
	}
	f.awaitDone(t)
	j.audit(t, messages, lane)
}
