package lifecycle_test

import (
	"errors"
	"maps"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/store"
)

var errNoLease = errors.New("no such lease")

// keys is all that etcd holds. Copies share nothing that changes.
type keys struct {
	view     store.View
	revision int64
}

type fakeEtcd struct {
	*world
	keys
	backup keys
	leases map[string]time.Duration // when each member's expires
	terms  int                      // that have begun
}

func (e *fakeEtcd) changed() {
	e.revision++
	for i := range e.hosts {
		if p := e.hosts[i].replica; p.alive() && p.session != nil {
			p.session.watch()
		}
	}
}

func (e *fakeEtcd) grant(id string) {
	e.leases[id] = e.now + leaseTTL
	e.expire(id)
}

func (e *fakeEtcd) expire(id string) {
	end, ok := e.leases[id]
	if !ok {
		return
	}
	if e.down[toEtcd] > e.now { // a new etcd leader renews every lease
		end = e.down[toEtcd] + leaseTTL
		e.leases[id] = end
	}
	if end > e.now {
		e.after(end-e.now, func() { e.expire(id) })
		return
	}
	e.revoke(id)
}

func (e *fakeEtcd) revoke(id string) {
	if _, ok := e.leases[id]; !ok || e.down[toEtcd] > e.now {
		return
	}
	e.logf("etcd: the lease of %s ends", id)
	delete(e.leases, id)
	e.view.Members = maps.Clone(e.view.Members)
	delete(e.view.Members, id)
	if e.view.Leader == id {
		e.view.Leader, e.view.Term = "", 0
	}
	e.changed()
}

func (e *fakeEtcd) putMember(id string, m store.Member) error {
	if _, ok := e.leases[id]; !ok {
		return errNoLease
	}
	members := map[string]store.Member{}
	maps.Copy(members, e.view.Members)
	members[id], e.view.Members = m, members
	e.changed()
	return nil
}

func (e *fakeEtcd) confirm(term election.Term) error {
	if term != e.view.Term {
		return election.ErrNotLeader
	}
	return nil
}

func (e *fakeEtcd) putLeader(term election.Term, id string) error {
	if err := e.confirm(term); err != nil {
		return err
	}
	if _, ok := e.leases[id]; !ok {
		return errNoLease
	}
	e.view.Leader, e.view.Term = id, election.Term(e.revision+1)
	e.logf("etcd: %s leads term %d", id, e.view.Term)
	e.terms++
	e.changed()
	return nil
}

func (e *fakeEtcd) putControl(c record.Control) {
	e.view.Control = e.view.Control.Newer(c)
	e.changed()
}

func (e *fakeEtcd) putCheckpoint(term election.Term, c *record.Checkpoint) error {
	if err := e.confirm(term); err != nil {
		return err
	}
	e.view.Checkpoint = c
	e.changed()
	return nil
}

func (e *fakeEtcd) backUp() { e.backup = e.keys }

// lose wipes etcd or restores its backup. Either way, terms may be used again.
func (e *fakeEtcd) lose() {
	old := e.backup
	if e.oneIn(3) {
		old = keys{}
	} else if e.oneIn(2) { // the operator raises the revision, so sessions cannot tell by it
		old.revision = max(old.revision, e.revision)
	}
	d := e.upTo(leaseTTL)
	e.logf("FAULT: etcd is down for %v, and goes from revision %d to %d, where %q leads", d, e.revision, old.revision, old.view.Leader)
	e.keys, e.down[toEtcd], e.audit.etcdLost = old, e.now+d, true
	clear(e.leases)
	for _, id := range e.view.MemberIDs() {
		e.grant(id)
	}
	e.changed()
}

// session follows election.Session.
type session struct {
	*replica
	id       string
	deadline time.Duration
	ended    bool
	seen     int64 // the revision of the last view
	// stale means that etcd has changed since, and watching that a view is on its way.
	stale, watching bool
}

func (s *session) end(lapsed bool) {
	if s.ended {
		return
	}
	s.ended = true
	s.report(func() {
		if s.session == s {
			s.lose(lapsed)
		}
	})
}

func (s *session) renew() {
	_, held := s.etcd.leases[s.id]
	switch {
	case s.ended:
	case s.now >= s.deadline || s.reaches(toEtcd) && !held:
		s.end(s.now >= s.deadline)
	case s.reaches(toEtcd):
		s.etcd.leases[s.id], s.deadline = s.now+leaseTTL, s.now+leaseTTL-leaseTTL/10
		s.after(leaseTTL/4, s.renew)
	default:
		s.after(min(200*ms, s.deadline-s.now), s.renew)
	}
}

// watch delivers views in order, but late, and not each one.
func (s *session) watch() {
	s.stale = true
	if s.watching || s.ended {
		return
	}
	s.watching = true
	if !s.reaches(toEtcd) {
		s.after(200*ms, func() { s.watching = false; s.watch() })
		return
	}
	k, delay := s.etcd.keys, s.upTo(10*ms)
	s.stale = false
	if s.mishap(10) {
		delay = s.upTo(leaseTTL)
	}
	s.after(delay, func() {
		if _, member := k.view.Members[s.id]; !member || k.revision < s.seen {
			s.end(false)
			return
		}
		s.watching, s.seen = false, k.revision
		s.report(func() {
			if s.session == s {
				s.observe(k.view)
			}
		})
		if s.stale {
			s.watch()
		}
	})
}
