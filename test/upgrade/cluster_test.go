//go:build upgrade

package upgrade

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

var (
	faultSeed  = flag.Uint64("seed", 0, "fixes the schedule of TestSharedDurableUnderFaults; by default it is random")
	faultCount = flag.Int("faults", 0, "how many faults each run of TestSharedDurableUnderFaults has; at least one of each kind")
)

// Instances of both builds share a durable on a cluster, while they and the cluster's nodes are broken.
func TestSharedDurableUnderFaults(t *testing.T) {
	t.Parallel()
	seed := cmp.Or(*faultSeed, uint64(rand.Uint32()))
	for name, concurrency := range map[string]int{"in order": 1, "by key": 8} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faults := schedule(seed, max(*faultCount, len(faultRound())))
			t.Logf("seed %d", seed)
			c := newCluster(t, seed, concurrency)
			c.run(t, faults)
			took := time.Since(c.began).Round(time.Second)

			updates := c.feed.updates(t)
			got := c.service.finish(t, updates)
			t.Logf("%d faults in %v, of which %d hit an instance at work: %v", len(faults), took, c.hits, got)
			if got.handled[released.name] == 0 || got.handled[present.name] == 0 {
				t.Error("one build handled nothing")
			}
			if got.readAhead < got.events/2 || c.hits == 0 || concurrency > 1 && got.early == 0 {
				t.Error("the run shows too little: it needs reading ahead, a fault in a turn, and any concurrency to be used")
			}

			calls, _ := c.service.journal.read(t)
			planted := updates[len(updates)/2].sequence
			calls = slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.sequence == planted })
			if _, err := auditCalls(updates, calls, concurrency > 1); err == nil {
				t.Errorf("the audit passes without the calls for event %d", planted)
			}
		})
	}
}

// proxiedInstance reaches each node through a proxy of its own.
type proxiedInstance struct {
	*instance
	proxies []*rig.Proxy
	// faulty is held during a fault.
	faulty sync.Mutex
}

// cluster is three NATS nodes, and a service that is broken along with them.
type cluster struct {
	feed      *feed
	service   *service
	instances []*proxiedInstance
	// nodeFault is held during a node's fault, so that the other two keep a quorum.
	nodeFault  sync.Mutex
	nodeFaults int

	began time.Time
	// hits counts the faults that met an instance which had just made a call.
	hits int
}

func newCluster(t *testing.T, seed uint64, concurrency int) *cluster {
	c := &cluster{feed: newFeed(t, rig.NATSCluster(t), seed), service: newService(t, "app", faultAckWait)}
	c.service.Concurrency = concurrency
	// The released library's turn is one call, which must last for a fault to meet it. The pauses of the present one fill
	// its turns without using up the machine.
	flags := map[string][]string{
		released.name: {"-pause", "20ms"},
		present.name:  {"-pause", "1ms", "-pause-every", fmt.Sprint(max(16/concurrency, 2))},
	}
	for _, b := range []build{released, present, released, present, present} {
		in := &proxiedInstance{}
		var urls []string
		for _, node := range c.feed.nats.Nodes {
			proxy := rig.NewProxy(t, node.Addr)
			in.proxies = append(in.proxies, proxy)
			urls = append(urls, "nats://"+proxy.Addr)
		}
		in.instance = c.service.start(t, b, strings.Join(urls, ","), flags[b.name]...)
		c.instances = append(c.instances, in)
	}
	return c
}

// run causes the faults under load. Each begins without waiting for the earlier ones to end.
func (c *cluster) run(t *testing.T, faults []fault) {
	var load, underWay sync.WaitGroup
	background := func(wg *sync.WaitGroup, f func(rig.T)) {
		wg.Go(func() {
			if err := rig.Run(t.Context(), f); err != nil {
				t.Error(err)
			}
		})
	}
	loading, stopLoad := context.WithCancel(t.Context())
	defer load.Wait()
	defer stopLoad()
	defer underWay.Wait()
	background(&load, func(t rig.T) { c.publish(loading, t) })

	c.service.journal.awaitSequence(t, 1)
	c.began = time.Now()
	for _, f := range faults {
		if !f.hasty {
			c.awaitProgress(t)
		}
		time.Sleep(f.delay)
		var target string
		if f.onNode != nil {
			node := c.lockNode(t, f.role)
			target = node.Name
			background(&underWay, func(t rig.T) {
				defer c.nodeFault.Unlock()
				f.onNode(t, node, f.length)
			})
		} else {
			in := c.lockInstance(t, f.build)
			target = in.Name
			background(&underWay, func(t rig.T) {
				defer in.faulty.Unlock()
				f.onInstance(t, in, f.length)
			})
		}
		_, highest := c.service.journal.read(t)
		t.Logf("%6.2f s, event %d: %v (%s, %v)", time.Since(c.began).Seconds(), highest, f, target, f.length.Round(time.Millisecond))
		if t.Failed() {
			t.FailNow()
		}
	}
	underWay.Wait()
	c.awaitProgress(t)
	stopLoad()
	load.Wait()
	// Once this is stored, so is all that was sent before it.
	rig.Eventually(t, "the last event to be stored", func() error {
		_, err := c.feed.burst(t, 1, 5*time.Second)
		return err
	})
}

// publish keeps the stream ahead of the instances, at whatever speed the machine gives them. Now and then it lets them catch up.
func (c *cluster) publish(ctx context.Context, t rig.T) {
	const backlog, burst, catchUpEvery = 4000, 1000, 25
	// The last few events may be of the kinds that cause no call.
	const caughtUp = 20
	var last uint64
	for bursts := 1; wait.For(ctx, 20*time.Millisecond); {
		lead := uint64(backlog)
		if bursts%catchUpEvery == 0 {
			lead = caughtUp
		}
		if _, highest := c.service.journal.read(t); highest+lead < last {
			continue
		}
		sequence, err := c.feed.burst(t, burst, 3*time.Second)
		if err != nil { // the stream has no leader
			wait.For(ctx, 500*time.Millisecond)
			continue
		}
		last = sequence
		bursts++
	}
}

func (c *cluster) awaitProgress(t rig.T) {
	t.Helper()
	_, highest := c.service.journal.read(t)
	c.service.journal.awaitSequence(t, highest+1)
}

// lockInstance chooses an instance of a build that has no fault. It waits a little for one of them to have the turn.
func (c *cluster) lockInstance(t rig.T, build string) *proxiedInstance {
	t.Helper()
	const aim = 1500 * time.Millisecond
	calls, _ := c.service.journal.read(t)
	for began := time.Now(); time.Since(began) < rig.Patience; time.Sleep(2 * time.Millisecond) {
		seen := len(calls)
		calls, _ = c.service.journal.read(t)
		for _, in := range c.instances {
			atWork := len(calls) > seen && in.Name == calls[len(calls)-1].instance
			if in.build.name != build || !atWork && time.Since(began) < aim || !in.faulty.TryLock() {
				continue
			}
			if atWork {
				c.hits++
			}
			return in
		}
	}
	t.Fatalf("no %s instance has got over its fault", build)
	return nil
}

// lockNode waits until all nodes are whole, and returns the one that has a role.
func (c *cluster) lockNode(t rig.T, role nodeRole) *rig.Node {
	t.Helper()
	c.nodeFault.Lock()
	servers := c.feed.nats
	c.nodeFaults++
	switch role {
	case streamLeader:
		return servers.StreamLeader(t, event.StreamName(feedEnv))
	case durableLeader:
		return servers.ConsumerLeader(t, event.StreamName(feedEnv), c.service.Name)
	}
	return servers.Nodes[c.nodeFaults%len(servers.Nodes)]
}
