package store

import (
	"context"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// RollCall asks a term's members whether they could stream. It goes through etcd, since NATS may be what one cannot reach.
type RollCall struct {
	Term election.Term `json:"term"`
	ID   string        `json:"id"`
}

// Answer is what a member has found for a roll call.
type Answer struct {
	Call string `json:"call"`
	// Fault is empty if the member could stream.
	Fault string `json:"fault,omitempty"`
}

// CallRoll begins a roll call, in place of any other.
func (t Term) CallRoll(ctx context.Context, id string) error {
	call := record.Encode(RollCall{Term: t.Term, ID: id})
	return t.Session.Commit(ctx, t.Term, clientv3.OpPut(t.Dir()+rollCallKey, string(call)))
}
