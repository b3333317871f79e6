package store_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/store"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

var etcd *rig.EtcdServers

func TestMain(m *testing.M) { rig.Main(m, func(t rig.T) { etcd = rig.Etcd(t) }) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newEnv returns the environment prod, under a prefix of the test's own.
func newEnv(t *testing.T) store.Env {
	t.Parallel()
	return store.Env{Client: etcd.Client(t), Prefix: fmt.Sprintf("/%s-%d", t.Name(), time.Now().UnixNano()), Name: "prod",
		Timeout: rig.Patience}
}

func named(env store.Env, name string) store.Env {
	env.Name = name
	return env
}

func join(t *testing.T, env store.Env, node string) *election.Session {
	t.Helper()
	info := record.Encode(store.Member{Member: api.Member{Node: node, State: api.Standby}})
	s, err := election.Join(t.Context(), env.Client, election.Config{Prefix: env.Dir(), TTL: 10 * time.Minute, Timeout: env.Timeout}, info)
	must(t, err)
	t.Cleanup(func() { _ = s.Close(context.Background()) })
	return s
}

func lead(t *testing.T, env store.Env) store.Term {
	t.Helper()
	s := join(t, env, "m")
	must(t, s.Campaign(t.Context()))
	return store.Term{Env: env, Session: s, Term: read(t, env).Term}
}

func read(t *testing.T, env store.Env) store.View {
	t.Helper()
	view, err := env.Read(t.Context())
	must(t, err)
	return view
}

func TestOnlyTheCurrentTermWrites(t *testing.T) {
	env, ctx := newEnv(t), t.Context()
	term, standby := lead(t, env), join(t, env, "z")
	must(t, term.Confirm(ctx))
	must(t, term.SaveCheckpoint(ctx, record.Checkpoint{Seq: 1}.Encode()))
	must(t, term.ClaimServerID(ctx, 11, 0))
	must(t, store.Term{Env: env, Session: standby, Term: term.Term}.RequestSwitchover(ctx, standby.ID(), "ops"))
	must(t, term.Session.HandOver(ctx, term.Term, standby.ID()))

	_, allotErr := term.AllotServerID(ctx, func(uint32) bool { return false })
	for what, err := range map[string]error{
		"confirm":    term.Confirm(ctx),
		"checkpoint": term.SaveCheckpoint(ctx, record.Checkpoint{Seq: 2}.Encode()),
		"claim":      term.ClaimServerID(ctx, 12, 11),
		"allot":      allotErr,
		"switchover": term.RequestSwitchover(ctx, "other", "late"),
	} {
		if !errors.Is(err, election.ErrNotLeader) {
			t.Errorf("%s in a past term: %v", what, err)
		}
	}
	v := read(t, env)
	if v.Checkpoint.Seq != 1 || v.ServerID != 11 || v.Switchover != (store.Switchover{Term: term.Term, To: standby.ID(), By: "ops"}) {
		t.Errorf("etcd holds %+v", v)
	}
}

func TestMembersAreListedByNodeAndEnvironment(t *testing.T) {
	env := newEnv(t)
	lead(t, env)
	join(t, env, "a")
	join(t, env, "a")
	lead(t, named(env, "prod-orders"))
	members, err := store.Members(t.Context(), env.Client, env.Prefix, env.Name)
	must(t, err)
	a := api.Member{Node: "a", State: api.Standby}
	if want := []api.Member{a, a, {Node: "m", State: api.Standby, Leader: true}}; !slices.Equal(members, want) {
		t.Errorf("got %+v, want %+v", members, want)
	}
}

func TestConcurrentOrdersAreAllKept(t *testing.T) {
	env := newEnv(t)
	errs := make([]error, 8)
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			_, errs[i] = env.UpdateControl(t.Context(), func(c record.Control) record.Control { c.Rev++; return c })
		})
	}
	wg.Wait()
	must(t, errors.Join(errs...))
	if rev := read(t, env).Control.Rev; rev != 8 {
		t.Errorf("%d of 8 orders count", rev)
	}
}

func TestALaterReleasesKeysAreNamedAndLeftAlone(t *testing.T) {
	base := newEnv(t)
	for _, key := range []string{"server-id", "control", "checkpoint", "switchover", "members/1f", "unknown"} {
		env := named(base, strings.ReplaceAll(key, "/", "-"))
		_, err := env.Client.Put(t.Context(), env.Dir()+key, `{"v":99}`)
		must(t, err)
		_, orderErr := env.UpdateControl(t.Context(), func(c record.Control) record.Control { return c })
		if errors.Is(orderErr, record.ErrUnreadable) != (key == "control") {
			t.Errorf("%s: an order gave %v", key, orderErr)
		}
		switch v := read(t, env); key {
		case "members/1f", "unknown": // a newer neighbour must not halt this replica
			if v.Unreadable != nil || key != "unknown" && v.Members["1f"].State != api.Starting {
				t.Errorf("%s: %+v", key, v)
			}
		default:
			if !errors.Is(v.Unreadable, record.ErrUnreadable) || !strings.Contains(v.Unreadable.Error(), key) {
				t.Errorf("%s: %v", key, v.Unreadable)
			}
		}
	}
}

func TestServerIDIsAllottedPastClashes(t *testing.T) {
	env, ctx := newEnv(t), t.Context()
	const derived = 1<<30 + 0xed3e3174%(1<<30) // FNV-1a of "prod"
	if id := store.DeriveServerID("prod"); id != derived {
		t.Fatalf("derived %d, want %d", id, derived)
	}
	must(t, lead(t, named(env, "other")).ClaimServerID(ctx, derived+1, 0))
	term := lead(t, env)
	for range 2 { // as after a reply that was lost
		id, err := term.AllotServerID(ctx, func(id uint32) bool { return id == derived || id == derived+2 })
		if stored := read(t, env).ServerID; err != nil || id != derived+3 || stored != id {
			t.Errorf("allotted %d and stored %d, want %d: %v", id, stored, derived+3, err)
		}
	}
}

func TestServerIDHasOneHolderUntilGivenUp(t *testing.T) {
	env, ctx := newEnv(t), t.Context()
	prod, other := lead(t, env), lead(t, named(env, "other"))
	must(t, prod.ClaimServerID(ctx, 7, 0))
	must(t, other.ClaimServerID(ctx, 8, 0))
	if err := other.ClaimServerID(ctx, 7, 8); !errors.Is(err, config.ErrServerIDTaken) || !strings.Contains(err.Error(), `"prod"`) {
		t.Errorf("a clash gave %v", err)
	}
	if err := env.CheckServerID(ctx, 8); !errors.Is(err, config.ErrServerIDTaken) || read(t, other.Env).ServerID != 8 {
		t.Errorf("the loser of a clash lost its own id: %v", err)
	}
	must(t, prod.ClaimServerID(ctx, 9, 7))
	must(t, other.ClaimServerID(ctx, 7, 8))
	if a, b := read(t, env).ServerID, read(t, other.Env).ServerID; a != 9 || b != 7 {
		t.Errorf("the ids are %d and %d", a, b)
	}
}
