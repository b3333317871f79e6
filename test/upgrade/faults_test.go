//go:build upgrade

package upgrade

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// faultAckWait is the least that the library allows, so that a dead instance holds up the run as little as possible.
const faultAckWait = time.Second

// fault is one entry of a schedule. It hits either an instance or a NATS node, and returns once that is whole again.
type fault struct {
	name       string
	onInstance func(t rig.T, in *proxiedInstance, length time.Duration)
	onNode     func(t rig.T, node *rig.Node, length time.Duration)
	// build is that of the instance. role chooses the node.
	build string
	role  nodeRole
	// length lies between least and twice that.
	least, length time.Duration
	// delay comes before the fault. A hasty one does not first wait for the service to get on.
	delay time.Duration
	hasty bool
}

func (f fault) String() string {
	if f.onNode != nil {
		return fmt.Sprintf("%s the node that is %s", f.name, f.role)
	}
	return fmt.Sprintf("%s a %s instance", f.name, f.build)
}

type nodeRole string

const (
	streamLeader  nodeRole = "the stream's leader"
	durableLeader nodeRole = "the durable's leader"
	anyNode       nodeRole = "next in line"
)

func instanceFaults() []fault {
	const short, long = faultAckWait / 4, faultAckWait * 5 / 4
	freeze := func(t rig.T, in *proxiedInstance, length time.Duration) { freezeFor(t, in.Process, length) }
	return []fault{
		{name: "kill -9", least: short, onInstance: func(t rig.T, in *proxiedInstance, length time.Duration) {
			in.Kill(t)
			time.Sleep(length)
			in.restart(t)
		}},
		{name: "stop", least: short, onInstance: func(t rig.T, in *proxiedInstance, length time.Duration) {
			in.stopTidily(t)
			time.Sleep(length)
			in.restart(t)
		}},
		{name: "briefly freeze", least: short, onInstance: freeze},
		{name: "freeze past the ack wait", least: long, onInstance: freeze},
		{name: "disconnect", least: faultAckWait * 3 / 4, onInstance: cutOff((*rig.Proxy).Refuse)},
		// What the instance sent meanwhile arrives late, when others have gone on.
		{name: "black-hole", least: long, onInstance: cutOff((*rig.Proxy).BlackHole)},
	}
}

func nodeFaults() []fault {
	return []fault{
		{name: "kill -9", least: time.Second, onNode: func(t rig.T, node *rig.Node, length time.Duration) {
			node.Kill(t)
			time.Sleep(length)
			node.Start(t)
		}},
		{name: "restart", onNode: func(t rig.T, node *rig.Node, _ time.Duration) {
			node.Stop(t)
			node.Start(t)
		}},
		// The longer of these outlast an election, so that the node wakes up believing that it still leads.
		{name: "freeze", least: 4 * time.Second, onNode: func(t rig.T, node *rig.Node, length time.Duration) {
			freezeFor(t, node.Process, length)
		}},
	}
}

func freezeFor(t rig.T, p *rig.Process, length time.Duration) {
	p.Freeze(t)
	time.Sleep(length)
	p.Thaw(t)
}

func cutOff(cut func(*rig.Proxy)) func(rig.T, *proxiedInstance, time.Duration) {
	return func(t rig.T, in *proxiedInstance, length time.Duration) {
		for _, p := range in.proxies {
			cut(p)
		}
		time.Sleep(length)
		for _, p := range in.proxies {
			p.Heal(t)
		}
	}
}

// faultRound has each fault of an instance for each build, and each fault of a node.
func faultRound() []fault {
	round := nodeFaults()
	for _, f := range instanceFaults() {
		for _, b := range []build{released, present} {
			f.build = b.name
			round = append(round, f)
		}
	}
	return round
}

// schedule returns n faults, in shuffled rounds.
func schedule(seed uint64, n int) []fault {
	random := rand.New(rand.NewPCG(seed, 1))
	roles := []nodeRole{streamLeader, durableLeader, durableLeader, anyNode}
	var faults []fault
	for len(faults) < n {
		round := faultRound()
		for _, i := range random.Perm(len(round)) {
			f := round[i]
			f.role = roles[random.IntN(len(roles))]
			f.length = time.Duration((1 + random.Float64()) * float64(f.least))
			f.delay = time.Duration(random.Int64N(int64(400 * time.Millisecond)))
			f.hasty = random.IntN(4) == 0
			faults = append(faults, f)
		}
	}
	return faults[:n]
}
