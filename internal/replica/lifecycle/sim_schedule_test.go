package lifecycle_test

import (
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// play runs a storm of faults, a recovery, and sometimes one lasting fault.
func (w *world) play() error {
	for i := range w.hosts {
		w.after(w.upTo(100*ms), func() { w.boot(&w.hosts[i]) })
	}
	w.storm()
	w.settle("the storm", 12*time.Second)
	switch n := w.rng.IntN(100); {
	case w.failure != nil:
	case n < 15:
		w.strandLeader()
	case n < 25:
		w.strandEverybody()
	case n < 26:
		w.dropEveryAppend()
	case n < 36:
		w.outlastEtcd()
	case n < 44:
		w.cutLeaderFromEtcd()
	case n < 50:
		w.hangLeader()
	}
	for i := range w.hosts {
		w.hosts[i].replica.die()
	}
	return w.failure
}

func (w *world) storm() {
	// A stream that is both purged and cut short holds too little to audit.
	damage := w.stream.purge
	if w.oneIn(2) {
		damage = w.stream.loseTail
	}
	// Few kinds of fault in one schedule make it likelier that they meet.
	kinds := []func(){
		w.crash, w.terminate, w.freeze, w.cut, w.outage, w.withoutEtcd, w.evict, w.toggle, w.toggle, w.switchover, w.etcd.lose, damage,
	}
	w.rng.Shuffle(len(kinds), func(i, j int) { kinds[i], kinds[j] = kinds[j], kinds[i] })
	kinds = kinds[:3+w.rng.IntN(4)]

	w.pass(w.upTo(500 * ms))
	w.stormy = true
	for range 10 {
		if w.oneIn(3) {
			w.etcd.backUp()
		}
		w.source.write()
		w.pass(w.upTo(12 * ms)) // so that the fault often meets a batch on its way
		kinds[w.rng.IntN(len(kinds))]()
		if w.oneIn(2) {
			w.source.write()
		}
		w.pass(w.upTo(900 * ms))
	}
	w.logf("the storm ends")
	w.stormy = false
	w.source.settleXA()
}

// victim is more often than not the leader's host.
func (w *world) victim() *host {
	if p := w.leader(); p != nil && !w.oneIn(3) {
		return p.host
	}
	return &w.hosts[w.rng.IntN(len(w.hosts))]
}

func (w *world) leader() *replica {
	for i := range w.hosts {
		if p := w.hosts[i].replica; p.alive() && p.session != nil && p.session.id == w.etcd.view.Leader {
			return p
		}
	}
	return nil
}

func (w *world) crash() {
	victims := []*replica{w.victim().replica}
	if w.oneIn(5) {
		victims = []*replica{w.hosts[0].replica, w.hosts[1].replica, w.hosts[2].replica}
	}
	for _, p := range victims {
		if !p.alive() {
			continue
		}
		w.logf("FAULT: %s crashes", p.host.name)
		if s := p.session; s != nil && w.oneIn(2) { // a standby notices
			w.after(300*ms, func() { w.etcd.revoke(s.id) })
		}
		p.exit()
	}
}

func (w *world) terminate() {
	if p := w.victim().replica; p.alive() {
		w.logf("FAULT: %s gets SIGTERM", p.host.name)
		p.report(func() { p.machine.Stop(w.clock()) })
	}
}

func (w *world) freeze() {
	p := w.victim().replica
	if !p.alive() {
		return
	}
	d := w.upTo(2 * leaseTTL)
	w.logf("FAULT: %s freezes for %v", p.host.name, d)
	p.frozenUntil = w.now + d
	w.after(d, func() {
		if leader := w.leader(); p.run != nil && leader != nil && leader != p {
			w.reach(wokeUnderSuccessor)
		}
	})
}

func (w *world) cut() {
	h, s, d := w.victim(), server(w.rng.IntN(3)), w.upTo(5*time.Second)
	w.logf("FAULT: %s cannot reach %v for %v", h.name, s, d)
	h.cut[s] = w.now + d
}

func (w *world) outage() {
	s, d := server(w.rng.IntN(3)), w.upTo(3*time.Second)
	w.logf("FAULT: %v is down for %v", s, d)
	w.down[s] = w.now + d
}

// withoutEtcd outlasts the lease.
func (w *world) withoutEtcd() {
	d := leaseTTL + w.upTo(4*time.Second)
	if h := w.victim(); w.oneIn(2) {
		w.logf("FAULT: %s cannot reach etcd for %v", h.name, d)
		h.cut[toEtcd] = w.now + d
	} else {
		w.logf("FAULT: etcd is down for %v", d)
		w.down[toEtcd] = w.now + d
	}
}

// evict is a standby's wrong guess that the leader's process is gone.
func (w *world) evict() {
	w.logf("FAULT: the leader's lease is revoked")
	w.etcd.revoke(w.etcd.view.Leader)
}

// orderTaker picks a replica that can take an operator's order, if there is one.
func (w *world) orderTaker() *replica {
	p := w.hosts[w.rng.IntN(len(w.hosts))].replica
	if p.alive() && p.frozenUntil <= w.now && p.session != nil && p.reaches(toEtcd) {
		return p
	}
	return nil
}

func (w *world) order(what string, change func(*record.Control)) {
	p := w.orderTaker()
	if p == nil {
		return
	}
	c := w.etcd.view.Control.Newer(p.view.Control).Next(w.clock())
	change(&c)
	w.logf("ORDER to %s: %s, revision %d", p.host.name, what, c.Rev)
	w.etcd.putControl(c)
	w.audit.ordered(p, c)
}

// orderDirectly gives the order to a replica that leads, with or without a term.
func (w *world) orderDirectly(d *api.Disconnect) {
	for i := range w.hosts {
		p := w.hosts[i].replica
		if !p.alive() || p.frozenUntil > w.now {
			continue
		}
		if rev, ok := p.machine.Order(w.clock(), d); ok {
			w.logf("ORDER to %s without etcd: disconnect %v, revision %d", p.host.name, d != nil, rev)
			w.reach(orderedWithoutEtcd)
			w.audit.ordered(nil, p.machine.Control())
			w.audit.etcdLost = true // only the stream will have it
			return
		}
	}
}

func (w *world) connect() { w.order("connect", func(c *record.Control) { c.Disconnect = nil }) }

func (w *world) toggle() {
	if w.etcd.view.Control.Disconnected(w.clock()) != nil && w.oneIn(2) {
		w.connect()
		return
	}
	d := &api.Disconnect{By: "operator"}
	if w.oneIn(4) {
		d.Until = new(w.clock().Add(w.upTo(3 * time.Second)))
	}
	if w.down[toEtcd] > w.now {
		w.orderDirectly(d)
		return
	}
	w.order("disconnect", func(c *record.Control) { c.Disconnect = d })
}

func (w *world) switchover() {
	p := w.orderTaker()
	if p == nil || p.view.Leader == "" || p.view.Term != w.etcd.view.Term {
		return
	}
	for _, id := range p.view.MemberIDs() {
		if id != p.view.Leader && p.view.Members[id].State == api.Standby {
			w.logf("ORDER to %s: switch over to %s", p.host.name, id)
			w.etcd.view.Switchover = store.Switchover{Term: p.view.Term, To: id, By: "operator"}
			w.etcd.changed()
			return
		}
	}
}

// settle demands that one replica streams, the others stand by and all is
// published in time. The operator only does what status asks for.
func (w *world) settle(since string, within time.Duration) {
	for deadline := w.now + within; w.failure == nil; w.pass(200 * ms) {
		view := w.etcd.view
		leader, standbys := view.Members[view.Leader], 0
		for _, member := range view.Members {
			if member.State == api.Standby {
				standbys++
			}
		}
		switch {
		case w.now > deadline:
			w.failf("%v after %s, %d of %d changes are published; the leader is %q of %+v",
				within, since, w.audit.next, len(w.source.changes), view.Leader, view.Members)
		case leader.AppliedRev < view.Control.Rev:
		case leader.State == api.Streaming && w.audit.next == len(w.source.changes) && standbys == 2 && w.calm():
			return
		case leader.State == api.Disconnected && view.Control.Disconnect != nil && view.Control.Disconnect.Until == nil:
			w.connect()
		case leader.State == api.Halted && w.reached[positionLost]:
			start := w.source.earliest()
			w.order("go back to the start", func(c *record.Control) {
				c.Move = &record.Move{Rev: c.Rev, By: "operator", To: start.Done, Place: start.Place}
			})
		}
	}
}

// calm reports whether every fault is over, and etcd says what the replicas do.
func (w *world) calm() bool {
	for i := range w.hosts {
		p := w.hosts[i].replica
		if !p.alive() || p.frozenUntil > w.now || p.session == nil || p.session.ended || p.view.Term != w.etcd.view.Term ||
			p.member() != w.etcd.view.Members[p.session.id] {
			return false
		}
		for s := range server(3) {
			if until := max(w.down[s], p.host.cut[s]); until > w.now && until < forever {
				return false
			}
		}
	}
	return true
}
