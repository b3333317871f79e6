package store

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// Halt lets the beginning of a halt outlast the leader that met it. The zero value is no halt.
type Halt struct {
	Since time.Time `json:"since"`
	// Term is that of the latest leader to halt, and Entered is when that one did.
	Term    election.Term `json:"term,omitempty"`
	Entered time.Time     `json:"entered,omitzero"`
}

// HaltUnder returns what the stored halt should be, given what the leader says of itself.
func (v View) HaltUnder(leader Member) Halt {
	halt := Halt{Since: leader.Since, Term: v.Term, Entered: leader.Since}
	switch {
	case leader.State.Publishes(), leader.State == api.Disconnected:
		return Halt{}
	case leader.State != api.Halted, v.Halt.Entered.Equal(leader.Since):
		return v.Halt
	case !v.Halt.Since.IsZero() && v.Term != 0 && v.Term != v.Halt.Term:
		halt.Since = v.Halt.Since
	}
	return halt
}

// SaveHalt stores h.
func (t Term) SaveHalt(ctx context.Context, h Halt) error {
	return t.Session.Commit(ctx, t.Term, clientv3.OpPut(t.Dir()+haltKey, string(record.Encode(h))))
}
