package lifecycle_test

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/writer"
)

// keeper follows store.Keeper.
type keeper struct {
	term   election.Term
	member string
	// session is nil while the term is not held.
	session                 *session
	checkpoint              *record.Checkpoint
	read, unsaved, flushing bool
	saveAt                  time.Duration
}

func (p *replica) keep() {
	k := p.keeper
	var holder *session
	if p.machine.Elected() && p.view.Term == k.term && p.session.id == k.member {
		holder = p.session
	}
	if holder != k.session {
		k.session, k.unsaved, k.saveAt = holder, k.read && k.checkpoint != nil, 0
	}
	if holder == nil || !k.unsaved || k.flushing || p.now < k.saveAt {
		return
	}
	c := k.checkpoint
	k.flushing, k.unsaved = true, false
	p.request(toEtcd, func() error { return p.etcd.putCheckpoint(k.term, c) }, func(err error) {
		k.flushing = false
		if err != nil {
			k.unsaved, k.saveAt = true, p.now+leaseTTL
		}
	})
}

// fakeTerm is a keeper as one run uses it.
type fakeTerm struct {
	*keeper
	run *run
}

func (t fakeTerm) SessionLost() bool { return t.session == nil || t.session.ended }

func (t fakeTerm) call(ctx context.Context, apply func() error) error {
	if t.SessionLost() {
		return writer.ErrNoSession
	}
	return t.run.call(ctx, toEtcd, apply)
}

func (t fakeTerm) stored(ctx context.Context) (*record.Checkpoint, error) {
	if t.read || t.SessionLost() {
		return t.checkpoint, nil
	}
	var saved *record.Checkpoint
	err := t.call(ctx, func() error {
		saved = t.run.etcd.view.Checkpoint
		return nil
	})
	if err == nil {
		t.read, t.checkpoint, t.unsaved = true, saved, false
	}
	return saved, err
}

func (t fakeTerm) Confirm(ctx context.Context) error {
	return t.call(ctx, func() error { return t.run.etcd.confirm(t.term) })
}

func (t fakeTerm) OfferCheckpoint(c record.Checkpoint) {
	if c.Position != nil {
		c.Position = new(c.Position.Clone())
	}
	t.checkpoint, t.unsaved = &c, true
}

func (t fakeTerm) SaveCheckpoint(ctx context.Context, c record.Checkpoint) error {
	t.OfferCheckpoint(c)
	saved := t.checkpoint
	err := t.call(ctx, func() error { return t.run.etcd.putCheckpoint(t.term, saved) })
	t.unsaved = err != nil
	return err
}

func (t fakeTerm) RestoreControl(ctx context.Context, c record.Control) error {
	t.run.reach(ordersFromStream)
	return t.call(ctx, func() error {
		t.run.etcd.putControl(c)
		return nil
	})
}
