package election_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

var etcd *rig.EtcdServers

func TestMain(m *testing.M) { rig.Main(m, func(t rig.T) { etcd = rig.Etcd(t) }) }

// longTTL outlasts rig.Patience, so that no test passes by a lease's expiry unless it means to.
const longTTL = 10 * time.Minute

// group is a test's own election.
type group struct {
	*testing.T
	client *clientv3.Client
	prefix string
}

func newGroup(t *testing.T) group {
	t.Parallel()
	return group{t, etcd.Client(t), fmt.Sprintf("/%s-%d/", t.Name(), time.Now().UnixNano())}
}

func (g group) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

func (g group) join(ttl time.Duration) *election.Session {
	g.Helper()
	s, err := election.Join(g.Context(), g.client, election.Config{Prefix: g.prefix, TTL: ttl, Timeout: 10 * time.Second}, []byte("new"))
	g.must(err)
	g.Cleanup(func() { _ = s.Close(context.Background()) })
	return s
}

func (g group) read() election.View {
	g.Helper()
	view, err := election.Read(g.Context(), g.client, g.prefix)
	g.must(err)
	return view
}

// await returns the session's first view that meets a condition.
func (g group) await(s *election.Session, met func(election.View) bool) election.View {
	g.Helper()
	for timeout := time.After(rig.Patience); ; {
		select {
		case view := <-s.Views():
			if met(view) {
				return view
			}
		case <-s.Context().Done():
			g.Fatalf("the session ended: %v", context.Cause(s.Context()))
		case <-timeout:
			g.Fatalf("no such view came; the group is %+v", g.read())
		}
	}
}

func (g group) awaitEnd(s *election.Session) {
	g.Helper()
	select {
	case <-s.Context().Done():
	case <-time.After(rig.Patience):
		g.Fatal("the session goes on")
	}
}

func (g group) elect(s *election.Session) election.Term {
	g.Helper()
	g.must(s.Campaign(g.Context()))
	return g.await(s, ledBy(s.ID())).Term
}

func ledBy(id string) func(election.View) bool {
	return func(v election.View) bool { return v.Leader == id }
}

func TestOneOfManyCandidatesWins(t *testing.T) {
	g := newGroup(t)
	sessions := []*election.Session{g.join(longTTL), g.join(longTTL), g.join(longTTL), g.join(longTTL)}
	errs := make([]error, len(sessions))
	var wg sync.WaitGroup
	for i, s := range sessions {
		wg.Go(func() { errs[i] = s.Campaign(t.Context()) })
	}
	wg.Wait()
	g.must(errors.Join(errs...))
	won := g.read()
	for _, s := range sessions {
		g.must(s.Campaign(t.Context()))
		v := g.await(s, func(v election.View) bool { return v.Leader != "" })
		if v.Leader != won.Leader || v.Term != won.Term || len(v.Members) != 4 {
			t.Errorf("a member sees %+v, want %+v", v, won)
		}
	}
	if now := g.read(); now.Term != won.Term || now.Members[now.Leader] == nil {
		t.Errorf("later campaigns made %+v of %+v", now, won)
	}
}

func TestViewsFollowChangesAndStayAsTheyWere(t *testing.T) {
	g := newGroup(t)
	a, b := g.join(longTTL), g.join(longTTL)
	first := g.await(b, func(v election.View) bool { return len(v.Members) == 2 })
	g.must(a.Announce(t.Context(), []byte("busy")))
	g.must(a.Commit(t.Context(), g.elect(a), clientv3.OpPut(g.prefix+"note", "1")))
	g.await(b, func(v election.View) bool {
		return string(v.Members[a.ID()]) == "busy" && string(v.Values["note"]) == "1"
	})
	if string(first.Members[a.ID()]) != "new" || len(first.Values) != 0 {
		t.Errorf("an earlier view became %+v", first)
	}
}

func TestHandOverEndsTheTermAndItsWrites(t *testing.T) {
	g, ctx := newGroup(t), t.Context()
	a, b := g.join(longTTL), g.join(longTTL)
	first := g.elect(a)
	g.must(a.HandOver(ctx, first, b.ID()))
	second := g.await(b, ledBy(b.ID())).Term
	g.must(b.HandOver(ctx, second, a.ID()))

	// That a leads again does not bring back its first term.
	for what, err := range map[string]error{
		"confirm":   a.Commit(ctx, first),
		"write":     a.Commit(ctx, first, clientv3.OpPut(g.prefix+"note", "stale")),
		"hand over": a.HandOver(ctx, first, b.ID()),
	} {
		if !errors.Is(err, election.ErrNotLeader) {
			t.Errorf("%s in a past term: %v", what, err)
		}
	}
	third := g.read()
	if third.Leader != a.ID() || len(third.Values) != 0 {
		t.Fatalf("the group is %+v", third)
	}

	g.must(a.HandOver(ctx, third.Term, b.ID()))
	g.must(a.Close(ctx))
	if v := g.read(); v.Leader != b.ID() {
		t.Errorf("the leadership went with the former leader's lease: %+v", v)
	}
}

func TestHandOverToNobodyKeepsTheTerm(t *testing.T) {
	g := newGroup(t)
	a, gone := g.join(longTTL), g.join(longTTL)
	term := g.elect(a)
	g.must(gone.Close(t.Context()))
	for _, id := range []string{gone.ID(), "", "not a member"} {
		if err := a.HandOver(t.Context(), term, id); err == nil {
			t.Errorf("handed over to %q", id)
		}
	}
	g.must(a.Commit(t.Context(), term))
}

func TestCloseAndEvictionFreeTheLeadershipAtOnce(t *testing.T) {
	g := newGroup(t)
	a, b, c := g.join(longTTL), g.join(longTTL), g.join(longTTL)
	g.elect(a)
	g.must(a.Close(t.Context()))
	g.awaitEnd(a)

	term := g.elect(b)
	g.must(c.Evict(t.Context(), b.ID()))
	g.must(c.Evict(t.Context(), b.ID())) // two standbys can have the same idea
	g.awaitEnd(b)
	if err := b.Commit(t.Context(), term); !errors.Is(err, election.ErrNotLeader) {
		t.Errorf("an evicted leader's commit: %v", err)
	}
	if err := b.Campaign(t.Context()); err == nil {
		t.Error("a member without a lease could campaign")
	}
	g.elect(c)
	if v := g.read(); len(v.Members) != 1 {
		t.Errorf("the members are %q", v.Members)
	}
}

func TestLeaderThatIsCutOffStopsBeforeItsLeaseExpires(t *testing.T) {
	g := newGroup(t)
	proxy := rig.NewProxy(t, etcd.Nodes[0].Addr)
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{proxy.Addr}, Logger: zap.NewNop()})
	g.must(err)
	defer client.Close()

	// The standby's lease is the older, so it outlives the leader's only by being renewed.
	// Either lease outlasts a stall of five seconds.
	const ttl = 8 * time.Second
	standby, leader := g.join(ttl), group{t, client, g.prefix}.join(ttl)
	g.elect(leader)
	g.await(standby, ledBy(leader.ID()))
	proxy.BlackHole()
	g.await(standby, ledBy(""))
	if leader.Context().Err() == nil {
		t.Error("the lease has expired, but the session goes on")
	}
	g.elect(standby)
}

func TestSessionEndsWhenEtcdIsWiped(t *testing.T) {
	t.Parallel()
	own := rig.Etcd(t)
	g := group{t, own.Client(t), "/wiped/"}
	old := g.join(8 * time.Second)
	g.elect(old)
	own.Kill(t)
	own.Wipe(t)
	own.Start(t)
	g.awaitEnd(old)
	g.client = own.Client(t)
	g.elect(g.join(longTTL))
}

func TestRejoiningKeepsTheTermOnlyWhileTheLeaseExists(t *testing.T) {
	g := newGroup(t)
	rejoin := func(s *election.Session) *election.Session {
		next, err := s.Rejoin(t.Context(), []byte("again"))
		g.must(err)
		t.Cleanup(func() { _ = next.Close(context.Background()) })
		g.awaitEnd(s)
		return next
	}
	first := g.join(longTTL)
	term := g.elect(first)

	second := rejoin(first)
	if v := g.await(second, ledBy(second.ID())); v.Term != term {
		t.Errorf("leads in term %d, want %d", v.Term, term)
	}

	g.must(second.Evict(t.Context(), second.ID()))
	third := rejoin(second)
	if v := g.read(); v.Leader != "" || third.ID() == first.ID() || string(v.Members[third.ID()]) != "again" {
		t.Errorf("after its eviction, %s is %s in %+v", first.ID(), third.ID(), v)
	}
}
