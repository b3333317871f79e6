package store_test

import (
	"context"
	"errors"
	"testing"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// keep returns a term's keeper, which has read etcd and saved a checkpoint at sequence 1.
func keep(t *testing.T, term store.Term) *store.Keeper {
	t.Helper()
	k := new(store.Keeper).Next(term)
	_, _, err := k.Stored(t.Context())
	must(t, errors.Join(err, k.SaveCheckpoint(t.Context(), record.Checkpoint{Seq: 1})))
	return k
}

func TestKeeperStandsInForEtcdAndThenCatchesItUp(t *testing.T) {
	env := newEnv(t)
	term := lead(t, env)
	k := keep(t, term)
	must(t, k.ClaimServerID(t.Context(), 7, 0))

	k.SetSession(nil)
	if err := k.SaveCheckpoint(t.Context(), record.Checkpoint{Seq: 2}); !errors.Is(err, writer.ErrNoSession) || k.FlushIsDue() {
		t.Errorf("without a session, saving gives %v, and a flush is due: %v", err, k.FlushIsDue())
	}
	for _, k := range []*store.Keeper{k, k.Next(store.Term{Env: env})} {
		if c, id, err := k.Stored(t.Context()); err != nil || c.Seq != 2 || id != 7 {
			t.Errorf("without a session, it has %+v and server-id %d: %v", c, id, err)
		}
	}

	k.SetSession(term.Session)
	if !k.FlushIsDue() {
		t.Fatal("no flush is due once the session is back")
	}
	must(t, k.Flush(t.Context()))
	if seq := read(t, env).Checkpoint.Seq; seq != 2 || k.FlushIsDue() {
		t.Errorf("etcd has sequence %d, and a flush is due: %v", seq, k.FlushIsDue())
	}
}

func TestKeeperOfAnEndedTermSavesNothing(t *testing.T) {
	env := newEnv(t)
	term := lead(t, env)
	k := keep(t, term)
	must(t, term.Session.HandOver(t.Context(), term.Term, join(t, env, "next").ID()))
	err := k.SaveCheckpoint(t.Context(), record.Checkpoint{Seq: 2})
	if seq := read(t, env).Checkpoint.Seq; !errors.Is(err, election.ErrNotLeader) || seq != 1 {
		t.Errorf("saving gives %v, and etcd has sequence %d", err, seq)
	}
}

func TestCheckpointOfAnAbortedRunIsSavedLater(t *testing.T) {
	env := newEnv(t)
	k := keep(t, lead(t, env))
	aborted, abort := context.WithCancel(t.Context())
	abort()
	if err := k.SaveCheckpoint(aborted, record.Checkpoint{Seq: 2}); !errors.Is(err, context.Canceled) {
		t.Errorf("saving gives %v", err)
	}
	must(t, k.Flush(t.Context()))
	if seq := read(t, env).Checkpoint.Seq; seq != 2 {
		t.Errorf("etcd has sequence %d", seq)
	}
}
