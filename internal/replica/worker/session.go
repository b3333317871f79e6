package worker

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/replica/lifecycle"
)

// This file keeps the loop's session with etcd. It waits for etcd in the background, since a leader goes on without it.

func (l *loop) join(ctx context.Context) {
	lapsed := l.lapsed
	l.wg.Go(func() {
		session, err := l.openSession(ctx, lapsed)
		l.reports <- func(time.Time) {
			switch {
			case errors.Is(err, ErrSettings):
				l.fatal = err
			case err != nil:
				l.lose(ctx, err)
			default:
				l.joined(session)
			}
		}
	})
}

func (l *loop) openSession(ctx context.Context, lapsed *election.Session) (*election.Session, error) {
	cfg, state := l.Config, l.observer.State()
	if lapsed != nil {
		return lapsed.Rejoin(ctx, record.Encode(state.Self))
	}
	// Once the replica has served, a clash is the leader's to halt on.
	if cfg.Source.ServerID != 0 && !state.Joined {
		err := l.env.CheckServerID(ctx, cfg.Source.ServerID)
		if errors.Is(err, config.ErrServerIDTaken) {
			return nil, fmt.Errorf("%w: %w", ErrSettings, err)
		}
		if err != nil && !errors.Is(err, record.ErrUnreadable) {
			return nil, err
		}
	}
	group := election.Config{Prefix: l.env.Dir(), TTL: cfg.Etcd.LeaseTTL, Timeout: cfg.Etcd.Timeout}
	return election.Join(ctx, l.env.Client, group, record.Encode(state.Self))
}

func (l *loop) joined(session *election.Session) {
	l.session, l.lapsed, l.lost = session, nil, nil
	if session.ID() != l.id {
		l.id = session.ID()
		if err := l.peers.Listen(l.id, l.observer); err != nil {
			l.Log.Warn("standbys cannot ask this replica for its status", "error", err)
		}
	}
	l.machine.Joined(l.id)
}

// lose gives up the session, if there is one. A lease that only lapsed is left alone, so that the next session can go on with it.
func (l *loop) lose(ctx context.Context, cause error) {
	l.observer.CountError(fault.Etcd)
	err := fmt.Errorf("no session with etcd at %v, without which no leader is elected: %w", l.Config.Etcd.Endpoints, cause)
	l.lost = fault.In(fault.Etcd, err)
	l.machine.Lost(time.Now(), l.lost)
	l.view.Leader, l.view.Term, l.view.Members = "", 0, nil
	switch session := l.session; {
	case session == nil:
	case errors.Is(cause, election.ErrNotRenewed):
		l.lapsed = session
	default:
		l.wg.Go(func() { l.closeSession(context.WithoutCancel(ctx), session) })
	}
	l.session = nil
}

func (l *loop) closeSession(ctx context.Context, session *election.Session) {
	if session == nil {
		return
	}
	if err := session.Close(ctx); err != nil {
		l.Log.Debug("the lease is left to expire", "error", err)
	}
}

// keep tells the keeper whether its term is held, and saves the checkpoint that a run has left with it.
func (l *loop) keep(ctx context.Context) {
	keeper := l.keeper
	if l.machine.Elected() && l.view.Term == keeper.Term() && l.keptBy == l.id {
		keeper.SetSession(l.session)
	} else {
		keeper.SetSession(nil)
	}
	if l.flushing || !keeper.FlushIsDue() {
		return
	}
	l.flushing = true
	l.wg.Go(func() {
		if err := keeper.Flush(ctx); err != nil && ctx.Err() == nil && !errors.Is(err, election.ErrNotLeader) {
			l.Log.Warn("etcd's copy of the position is out of date", "error", err)
		}
		l.reports <- func(time.Time) { l.flushing = false }
	})
}

func (l *loop) noteEtcd(action lifecycle.Action, err error) {
	if err != nil {
		l.observer.CountError(fault.Etcd)
		l.Log.Debug("could not "+string(action), "error", err)
	}
}

// leave ends the session, and awaits all that the loop has started in the background. Their context must have ended.
func (l *loop) leave(ctx context.Context) {
	l.closeSession(ctx, l.session)
	l.session = nil
	l.wg.Wait()
	for len(l.reports) > 0 { // a join may just have succeeded
		(<-l.reports)(time.Now())
	}
	l.closeSession(ctx, l.session)
	l.closeSession(ctx, l.lapsed)
}
