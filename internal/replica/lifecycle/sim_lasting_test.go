package lifecycle_test

import (
	"time"

	"github.com/binlogd/binlogd/internal/api"
)

// This file has the faults that last, of which a schedule can end with one.

// steady waits out the requests and leases that the storm has left behind.
func (w *world) steady() bool {
	w.pass(leaseTTL)
	w.settle("the storm", 12*time.Second)
	return w.failure == nil
}

func (w *world) strandLeader() {
	if !w.steady() {
		return
	}
	p, s := w.leader(), toStream+server(w.rng.IntN(2))
	w.logf("FAULT: %s can never reach %v again", p.host.name, s)
	p.host.cut[s] = forever
	w.source.insert(1)
	w.settle("the leader lost "+s.String(), 5*time.Second)
}

func (w *world) strandEverybody() {
	if !w.steady() {
		return
	}
	s, d := toStream+server(w.rng.IntN(2)), 4*time.Second+w.upTo(2*time.Second)
	w.logf("FAULT: %v is down for %v", s, d)
	w.down[s] = w.now + d
	w.source.insert(1)
	terms := w.etcd.terms
	w.pass(d)
	w.settle(s.String()+" came back", 3*time.Second)
	if w.etcd.terms != terms {
		w.failf("the leader changed %d times over an outage of %v that hit everybody", w.etcd.terms-terms, s)
	}
}

// dropEveryAppend is a fault that a standby's probe cannot see, so each must
// have its turn to find out. The turns have to become rare.
func (w *world) dropEveryAppend() {
	if !w.steady() {
		return
	}
	w.logf("FAULT: the stream answers questions, but no append")
	w.stream.deaf = true
	w.source.insert(1)
	w.pass(30 * time.Second)
	terms := w.etcd.terms
	w.pass(30 * time.Second)
	if n := w.etcd.terms - terms; n > 3 {
		w.failf("the leader changed %d times in the second half of a minute in which nobody could append", n)
	}
	w.stream.deaf = false
	w.settle("appends work again", 4*time.Second)
}

// within fails unless a condition comes to hold in time.
func (w *world) within(d time.Duration, what string, holds func() bool) {
	for deadline := w.now + d; !holds() && w.failure == nil; w.pass(50 * ms) {
		if w.now > deadline {
			w.failf("after %v, not yet: %s", d, what)
		}
	}
}

func (w *world) insertAndAwait(d time.Duration, when string) {
	w.source.insert(1)
	w.within(d, "a change is published "+when, func() bool { return w.audit.next == len(w.source.changes) })
}

func (p *replica) is(state api.State) func() bool {
	return func() bool { return p.member().State == state }
}

func (w *world) outlastEtcd() {
	if !w.steady() {
		return
	}
	p, terms := w.leader(), w.etcd.terms
	w.logf("FAULT: etcd is down")
	w.down[toEtcd] = w.now + 20*time.Second
	for range 8 {
		w.insertAndAwait(100*ms, "without etcd")
		w.pass(w.upTo(700 * ms))
	}
	s := toStream + server(w.rng.IntN(2))
	w.logf("FAULT: %v is down too", s)
	w.down[s] = w.now + 1500*ms
	w.insertAndAwait(4*time.Second, "after "+s.String()+" came back without etcd")

	w.orderDirectly(&api.Disconnect{By: "operator"})
	w.within(2*time.Second, "a disconnect without etcd", p.is(api.Disconnected))
	w.orderDirectly(nil)
	w.insertAndAwait(2*time.Second, "after a connect without etcd")
	w.orderDirectly(&api.Disconnect{By: "operator"})
	w.within(2*time.Second, "a disconnect without etcd", p.is(api.Disconnected))
	w.source.insert(1)

	w.pass(w.down[toEtcd] - w.now)
	w.within(3*time.Second, "etcd has the disconnect", func() bool { return w.etcd.view.Control.Disconnect != nil })
	w.settle("etcd came back", 3*time.Second)
	if w.etcd.terms != terms {
		w.failf("the leader changed %d times over an outage of etcd", w.etcd.terms-terms)
	}
}

func (w *world) cutLeaderFromEtcd() {
	if !w.steady() {
		return
	}
	p, idle := w.leader(), w.oneIn(2)
	w.logf("FAULT: %s cannot reach etcd", p.host.name)
	p.host.cut[toEtcd] = w.now + time.Minute
	w.within(leaseTTL+3*time.Second, "a standby streams", func() bool {
		if !idle {
			w.source.insert(1)
		}
		next := w.leader()
		return next != nil && next != p && next.member().State == api.Streaming
	})
	w.within(2*time.Second, "the old leader knows that it is one no more", p.is(api.Starting))
	p.host.cut[toEtcd] = w.now
	w.settle("the old leader reached etcd again", 3*time.Second)
}

func (w *world) hangLeader() {
	if !w.steady() {
		return
	}
	r := w.leader().run
	r.hung, r.deaf = true, w.oneIn(2)
	w.logf("FAULT: the run of %s hangs; deaf: %v", r.host.name, r.deaf)
	w.insertAndAwait(patience+3*time.Second, "after the leader's run hung")
	if w.failure == nil && w.leader() == r.replica {
		w.failf("%s still leads after its run hung", r.host.name)
	}
	w.settle("a run hung", 15*time.Second)
}
