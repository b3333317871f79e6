package lifecycle_test

import (
	"errors"
	"strconv"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/replica/lifecycle"
	"github.com/binlogd/binlogd/internal/replica/store"
)

var (
	errTimeout   = errors.New("no answer")
	errNoSession = fault.In(fault.Etcd, errors.New("no session"))
)

// host restarts its replica whenever that exits.
type host struct {
	name     string
	replica  *replica
	cut      outages
	sessions int
}

// replica is one process. It follows the worker's loop.
type replica struct {
	*world
	host        *host
	dead        bool
	frozenUntil time.Duration

	machine  *lifecycle.Machine
	progress progress.Tracker
	id       string // marks its records
	session  *session
	lapsed   string // the ID of a lease that may still exist
	keeper   *keeper
	view     store.View
	run      *run
	reports  []func()
	busy     bool // the loop waits for etcd

	told       store.Member
	toldAt     time.Duration
	announcing bool
}

func (w *world) boot(h *host) {
	h.replica = &replica{world: w, host: h, machine: lifecycle.New(w.clock(), patience), id: h.name + w.now.String(), keeper: &keeper{}}
	h.replica.tick()
}

func (p *replica) alive() bool { return p != nil && !p.dead }

func (p *replica) die() {
	if !p.alive() {
		return
	}
	p.dead = true
	if p.run != nil {
		p.run.kill()
	}
}

func (p *replica) exit() {
	p.die()
	p.world.after(p.upTo(2*time.Second), func() { p.boot(p.host) })
}

// after is the process's own timer. After a freeze, its goroutines wake in any order.
func (p *replica) after(d time.Duration, f func()) {
	p.world.after(d, func() {
		switch {
		case p.dead:
		case p.frozenUntil > p.now:
			p.after(p.frozenUntil-p.now+p.upTo(50*ms), f)
		default:
			f()
		}
	})
}

func (p *replica) reaches(s server) bool { return p.now >= max(p.down[s], p.host.cut[s]) }

// request has a server carry out apply. That can happen even though done gets errTimeout,
// and in the stream's case long afterwards.
func (p *replica) request(s server, apply func() error, done func(error)) {
	giveUp := func() { done(errTimeout) }
	delay := p.upTo(4 * ms)
	switch {
	case !p.reaches(s):
		p.after(p.upTo(timeout), giveUp)
		return
	case s == toStream && p.mishap(30):
		p.after(timeout, giveUp)
		p.world.after(timeout+p.upTo(leaseTTL), func() { _ = apply() })
		return
	case p.mishap(15):
		delay = p.upTo(timeout)
	}
	p.world.after(delay, func() {
		err := errTimeout
		if p.now >= p.down[s] {
			err = apply()
		}
		if errors.Is(err, errTimeout) || p.mishap(30) {
			p.after(timeout-delay, giveUp)
		} else {
			p.after(delay/2, func() { done(err) })
		}
	})
}

// tick is slower than the worker's, to keep schedules cheap.
func (p *replica) tick() {
	p.turn()
	p.after(25*ms+p.upTo(300*ms), p.tick)
}

func (p *replica) report(f func()) {
	p.reports = append(p.reports, f)
	if p.frozenUntil <= p.now {
		p.turn()
	}
}

func (p *replica) turn() {
	for first := true; !p.busy && !p.dead && (first || len(p.reports) > 0); first = false {
		if len(p.reports) > 0 {
			report := p.reports[0]
			p.reports = p.reports[1:]
			report()
			if p.busy {
				return
			}
		}
		if p.run != nil {
			p.machine.Watch(p.clock(), !p.run.hung)
		}
		p.announce()
		p.keep()
		p.lookForSuccessor()
		if d := p.machine.Next(p.clock()); d.Action != lifecycle.Wait {
			p.logf("%s: %s, because %s", p.host.name, d.Action, d.Why)
			p.act(d)
		}
	}
}

// await blocks the loop for one request to etcd.
func (p *replica) await(apply func() error, done func(error)) {
	p.busy = true
	p.request(toEtcd, apply, func(err error) {
		p.busy = false
		if done != nil {
			done(err)
		}
		p.turn()
	})
}

func (p *replica) act(d lifecycle.Decision) {
	switch s := p.session; d.Action {
	case lifecycle.Join:
		p.join()
	case lifecycle.Campaign:
		p.await(func() error { return p.etcd.putLeader(0, s.id) }, nil)
	case lifecycle.Restore:
		p.reach(ordersFromMemory)
		p.request(toEtcd, func() error { p.etcd.putControl(d.Control); return nil }, func(error) {
			p.report(func() { p.machine.Restored(p.clock()) })
		})
	case lifecycle.HandOver:
		if p.run != nil {
			p.failf("%s hands over while its run goes on", p.host.name)
		}
		p.await(func() error { return p.etcd.putLeader(d.Term, d.To) }, func(err error) {
			if err == nil {
				p.reach(handedOver)
				p.machine.HandedOver(p.clock(), d.Term)
			}
		})
	case lifecycle.Resign:
		p.lose(false)
	case lifecycle.Start:
		if p.run != nil || !p.machine.Acting() && p.view.Leader != s.id || p.machine.Acting() && p.keeper.term != d.Term {
			p.failf("%s starts a second run, or one without leading", p.host.name)
			return
		}
		p.start(d)
	case lifecycle.Drain:
		p.run.drain()
	case lifecycle.Abort:
		p.run.cancel(errAborted)
	case lifecycle.Probe:
		p.probe()
	case lifecycle.Exit:
		if p.run != nil {
			p.failf("%s exits while its run goes on", p.host.name)
		}
		p.leave()
	case lifecycle.GiveUp:
		p.reach(gaveUp)
		p.leave()
	case lifecycle.Wait:
	}
}

func (p *replica) join() {
	p.host.sessions++
	s := &session{replica: p, id: p.host.name + strconv.Itoa(p.host.sessions), deadline: p.now + leaseTTL - leaseTTL/10}
	self, lapsed := p.member(), p.lapsed
	p.request(toEtcd, func() error {
		if _, exists := p.etcd.leases[lapsed]; exists {
			s.id, p.etcd.leases[lapsed] = lapsed, p.now+leaseTTL
			p.reachIf(leaseResumed, p.etcd.view.Leader == lapsed && p.machine.Acting())
			return nil
		}
		p.etcd.grant(s.id)
		return p.etcd.putMember(s.id, self)
	}, func(err error) {
		p.report(func() {
			if err != nil {
				p.machine.Lost(p.clock(), errNoSession)
				return
			}
			p.session, p.lapsed, p.told = s, "", store.Member{}
			p.machine.Joined(s.id)
			p.after(leaseTTL/4, s.renew)
			s.watch()
		})
	})
}

// lose revokes the lease, unless that has only lapsed.
func (p *replica) lose(lapsed bool) {
	p.logf("%s: the session is over", p.host.name)
	p.machine.Lost(p.clock(), errNoSession)
	p.view.Leader, p.view.Term, p.view.Members = "", 0, nil
	s := p.session
	p.session, s.ended = nil, true
	if lapsed {
		p.lapsed = s.id
	} else {
		p.request(toEtcd, func() error { p.etcd.revoke(s.id); return nil }, func(error) {})
	}
}

func (p *replica) leave() {
	id := p.lapsed
	if s := p.session; s != nil {
		id, s.ended, p.session = s.id, true, nil
	}
	p.await(func() error { p.etcd.revoke(id); return nil }, func(error) { p.exit() })
}

func (p *replica) lookForSuccessor() {
	if !p.machine.Acting() || !p.reaches(toStream) {
		return
	}
	for i := range p.hosts {
		if other := p.hosts[i].replica; other.alive() && other.frozenUntil <= p.now && other.reaches(toStream) && other.machine.Contends() {
			p.reachIf(yielded, p.run != nil)
			p.machine.Contested(p.clock())
		}
	}
}

func (p *replica) observe(view store.View) {
	p.view = view
	p.machine.Observe(p.clock(), view)
	p.audit.observed(p)
}

func (p *replica) member() store.Member {
	m, _ := p.machine.Member()
	m.Node, m.Error = p.host.name, ""
	return m
}

func (p *replica) announce() {
	s := p.session
	if s == nil || p.announcing {
		return
	}
	self := p.member()
	// etcd can differ from what it was last told, after a lost reply or a restore.
	if self == p.told && (p.view.Members[s.id] == self || p.now-p.toldAt < time.Second) {
		return
	}
	p.logf("%s: is %s, applied %d, stuck %v, can lead %v", p.host.name, self.State, self.AppliedRev, self.Stuck, self.CanLead)
	p.announcing = true
	p.request(toEtcd, func() error { return p.etcd.putMember(s.id, self) }, func(err error) {
		p.announcing = false
		if err == nil && p.session == s {
			p.told, p.toldAt = self, p.now
			p.announce()
		}
	})
}

func (p *replica) probe() {
	answer := func() error { return nil }
	p.request(toStream, answer, func(streamErr error) {
		p.request(toSource, answer, func(sourceErr error) {
			p.report(func() { p.machine.Probed(p.clock(), errors.Join(streamErr, sourceErr)) })
		})
	})
}
