// Package election chooses one leader among identical processes, by etcd lease.
//
// Each process joins a group with a Session. The leader is whoever the group's
// leader key names; the key is bound to that member's lease.
//
// Invariants:
//   - A session's context ends before etcd can have let its lease expire.
//   - [Session.Commit] takes effect only during the term that it names.
//   - A lease cannot stop a paused process from waking and acting. So whatever
//     a leader writes to, besides etcd, must reject a former leader by itself.
package election

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/wait"
)

// Keys under a group's prefix.
const (
	leaderKey  = "leader"
	membersDir = "members/"
)

// retryPause separates attempts to renew the lease or read the group.
const retryPause = 100 * time.Millisecond

// ErrNotRenewed ends a session that could not reach etcd in time. Its lease may still exist.
var ErrNotRenewed = errors.New("the lease was not renewed")

// Config describes a group.
type Config struct {
	// Prefix holds the group's keys. It ends with a slash.
	Prefix string
	// TTL is how long a silent member stays one, in whole seconds.
	TTL time.Duration
	// Timeout bounds one request. Renewals go out every TTL/4 and the session
	// gives up TTL/10 early, so two requests should fit in what is left.
	Timeout time.Duration
}

// Session is one membership of a group. When it ends, join again.
type Session struct {
	client *clientv3.Client
	cfg    Config
	lease  clientv3.LeaseID

	ctx    context.Context
	cancel context.CancelCauseFunc
	views  chan View
	wg     sync.WaitGroup
	// full is the error with which etcd refused a write for lack of room. It is nil again once etcd has taken a write.
	full atomic.Pointer[error]
}

// Join registers a member that describes itself with info. ctx bounds only the
// joining; the session lasts until it fails or is closed.
func Join(ctx context.Context, client *clientv3.Client, cfg Config, info []byte) (*Session, error) {
	grantCtx, cancel := context.WithTimeout(ctx, cfg.Timeout)
	defer cancel()
	sent := time.Now()
	grant, err := client.Grant(grantCtx, int64(cfg.TTL/time.Second))
	if err != nil {
		return nil, fmt.Errorf("grant a lease: %w", err)
	}
	cfg.TTL = time.Duration(grant.TTL) * time.Second // etcd may raise it

	s := newSession(ctx, client, cfg, grant.ID)
	if err := s.Announce(ctx, info); err != nil {
		return nil, errors.Join(err, s.Close(ctx))
	}
	s.start(sent)
	return s, nil
}

// Rejoin ends s and returns a session in its place. If etcd still has the lease, as it does after an outage of its
// own, the member keeps its ID and any term. Otherwise it joins anew. After an error, Rejoin can be called again.
func (s *Session) Rejoin(ctx context.Context, info []byte) (*Session, error) {
	s.stop()
	renewing, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	// A renewal is a stream, whose failure does not say why. And a member that cannot read must not keep its lease.
	if _, err := s.client.Get(renewing, s.cfg.Prefix+leaderKey, clientv3.WithCountOnly()); err != nil {
		return nil, fmt.Errorf("read %s: %w", s.cfg.Prefix+leaderKey, err)
	}
	sent := time.Now()
	_, err := s.client.KeepAliveOnce(renewing, s.lease)
	if errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return Join(ctx, s.client, s.cfg, info)
	}
	if err != nil {
		return nil, fmt.Errorf("renew the lease: %w", err)
	}
	next := newSession(ctx, s.client, s.cfg, s.lease)
	next.start(sent)
	return next, nil
}

func newSession(ctx context.Context, client *clientv3.Client, cfg Config, lease clientv3.LeaseID) *Session {
	s := &Session{client: client, cfg: cfg, lease: lease, views: make(chan View, 1)}
	s.ctx, s.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	return s
}

// start takes the time at which the lease was last asked for.
func (s *Session) start(sent time.Time) {
	s.wg.Go(func() { s.cancel(s.renew(sent)) })
	s.wg.Go(func() { s.cancel(s.follow()) })
}

func (s *Session) stop() {
	s.cancel(errors.New("the session was closed"))
	s.wg.Wait()
}

// ID names this member in views.
func (s *Session) ID() string { return strconv.FormatInt(int64(s.lease), 16) }

// Context ends, with a cause, before etcd can have let the lease expire.
func (s *Session) Context() context.Context { return s.ctx }

// Views delivers the group's state when it changes. A slow reader gets only the latest.
func (s *Session) Views() <-chan View { return s.views }

// Announce replaces this member's info.
func (s *Session) Announce(ctx context.Context, info []byte) error {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	_, err := s.client.Put(ctx, s.cfg.Prefix+membersDir+s.ID(), string(info), clientv3.WithLease(s.lease))
	s.noteWrite(err)
	if err != nil {
		return fmt.Errorf("register as a member: %w", err)
	}
	return nil
}

// Full returns etcd's error if it has refused a write for being over its quota, and
// has taken none since. It still renews leases then, so a leader can stay one.
func (s *Session) Full() error {
	if err := s.full.Load(); err != nil {
		return *err
	}
	return nil
}

func (s *Session) noteWrite(err error) {
	if err == nil {
		s.full.Store(nil)
	} else if errors.Is(err, rpctypes.ErrNoSpace) {
		s.full.Store(&err)
	}
}

// Close ends the session and revokes its lease, which frees the leadership at
// once. Stop the leader's work first.
func (s *Session) Close(ctx context.Context) error {
	s.stop()
	return s.revoke(ctx, s.lease)
}

func (s *Session) revoke(ctx context.Context, lease clientv3.LeaseID) error {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	if _, err := s.client.Revoke(ctx, lease); err != nil && !errors.Is(err, rpctypes.ErrLeaseNotFound) {
		return fmt.Errorf("revoke lease %x: %w", int64(lease), err)
	}
	return nil
}

// renew keeps the lease alive, and returns the reason when it no longer can. It measures the lease from when a
// renewal was sent. The client's own keep-alive measures from the reply, and so can trust a lease that has expired.
func (s *Session) renew(sent time.Time) error {
	pause := s.cfg.TTL / 4
	for {
		deadline := sent.Add(s.cfg.TTL - s.cfg.TTL/10)
		if !wait.For(s.ctx, min(pause, time.Until(deadline))) {
			return s.ctx.Err()
		}
		now := time.Now()
		if !now.Before(deadline) {
			return fmt.Errorf("%w within %s", ErrNotRenewed, s.cfg.TTL)
		}
		ctx, cancel := context.WithTimeout(s.ctx, min(s.cfg.Timeout, deadline.Sub(now)))
		_, err := s.client.KeepAliveOnce(ctx, s.lease)
		cancel()
		switch {
		case err == nil:
			sent = now
			pause = s.cfg.TTL / 4
		case errors.Is(err, rpctypes.ErrLeaseNotFound):
			return errors.New("the lease expired or was revoked")
		default:
			pause = retryPause
		}
	}
}
