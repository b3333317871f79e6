package election

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
)

// ErrNotLeader means that the term in which a call was made is over.
var ErrNotLeader = errors.New("no longer the leader")

// Campaign takes the leadership if nobody holds it. It does not wait: the next
// view tells who won. If etcd is over its quota, the session ends with that
// cause: its lease could still be renewed, but the member could never lead.
func (s *Session) Campaign(ctx context.Context) error {
	err := s.Commit(ctx, 0, clientv3.OpPut(s.cfg.Prefix+leaderKey, s.ID(), clientv3.WithLease(s.lease)))
	switch {
	case errors.Is(err, ErrNotLeader):
		return nil
	case errors.Is(err, rpctypes.ErrNoSpace):
		s.cancel(err)
	}
	return err
}

// HandOver ends term and makes another member the leader in the same step, so
// that no third can win in between. Stop the leader's work first.
func (s *Session) HandOver(ctx context.Context, term Term, member string) error {
	lease, err := leaseOf(member)
	if err != nil {
		return err
	}
	return s.Commit(ctx, term, clientv3.OpPut(s.cfg.Prefix+leaderKey, member, clientv3.WithLease(lease)))
}

// Evict ends the session of a member that is known to be dead or stuck, without waiting
// for its lease to expire.
func (s *Session) Evict(ctx context.Context, member string) error {
	lease, err := leaseOf(member)
	if err != nil {
		return err
	}
	return s.revoke(ctx, lease)
}

// Commit applies ops only if term is still the current one. With no ops it
// confirms the leadership, as a linearizable read.
func (s *Session) Commit(ctx context.Context, term Term, ops ...clientv3.Op) error {
	ctx, cancel := context.WithTimeout(ctx, s.cfg.Timeout)
	defer cancel()
	writes := slices.ContainsFunc(ops, clientv3.Op.IsPut)
	if len(ops) == 0 {
		// An etcd server answers a transaction from its own copy unless some operation needs a quorum, and
		// so it would answer an empty one. An ordinary read makes it consult a quorum, whichever branch is taken.
		ops = []clientv3.Op{clientv3.OpGet(s.cfg.Prefix+leaderKey, clientv3.WithCountOnly())}
	}
	current := clientv3.Compare(clientv3.ModRevision(s.cfg.Prefix+leaderKey), "=", int64(term))
	resp, err := s.client.Txn(ctx).If(current).Then(ops...).Commit()
	if writes {
		s.noteWrite(err)
	}
	if err != nil {
		return fmt.Errorf("etcd transaction: %w", err)
	}
	if !resp.Succeeded {
		return ErrNotLeader
	}
	return nil
}

func leaseOf(member string) (clientv3.LeaseID, error) {
	id, err := strconv.ParseInt(member, 16, 64)
	if err != nil {
		return 0, fmt.Errorf("%q is not a member's ID", member)
	}
	return clientv3.LeaseID(id), nil
}
