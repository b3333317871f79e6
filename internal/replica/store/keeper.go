package store

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/writer"
)

// saveRetry spaces the attempts to save a checkpoint that etcd has not taken.
const saveRetry = 5 * time.Second

// Keeper is etcd as the runs of one term see it. It remembers what they have read and stored, so that only the first
// needs etcd, and none waits for it while streaming. It is safe for concurrent use.
//
// The zero value has no term, and nothing to save.
type Keeper struct {
	saving chan struct{} // a lock that keeps checkpoints in order

	mu   sync.Mutex
	term Term // its Session is nil while the replica has none
	// read is set once the two values below are known to be etcd's, or later ones.
	read       bool
	checkpoint []byte
	serverID   uint32
	unsaved    bool
	saveAt     time.Time
}

// Next returns the Keeper of another term. It serves k's values if the session is lost before it can read etcd's.
func (k *Keeper) Next(t Term) *Keeper {
	k.mu.Lock()
	defer k.mu.Unlock()
	return &Keeper{saving: make(chan struct{}, 1), term: t, checkpoint: k.checkpoint, serverID: k.serverID}
}

// Term returns the term that k is for.
func (k *Keeper) Term() election.Term {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.term.Term
}

// SetSession names the session that holds the term, or nil.
func (k *Keeper) SetSession(s *election.Session) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if s != k.term.Session {
		k.term.Session = s
		// etcd may come back from a backup.
		k.unsaved, k.saveAt = k.read && k.checkpoint != nil, time.Time{}
	}
}

func (k *Keeper) held() (Term, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.term.Session == nil || k.term.Session.Context().Err() != nil {
		return Term{}, writer.ErrNoSession
	}
	return k.term, nil
}

// SessionLost reports whether the replica has no session that holds the term.
func (k *Keeper) SessionLost() bool {
	_, err := k.held()
	return err != nil
}

// Confirm checks with etcd that the term still runs.
func (k *Keeper) Confirm(ctx context.Context) error {
	t, err := k.held()
	if err != nil {
		return err
	}
	return t.Confirm(ctx)
}

// RestoreControl stores c, unless etcd has newer orders.
func (k *Keeper) RestoreControl(ctx context.Context, c record.Control) error {
	t, err := k.held()
	if err != nil {
		return err
	}
	return t.RestoreControl(ctx, c)
}

// Stored returns etcd's copy of the position, or nil, and the environment's server-id, or zero.
// It fails if any of the environment's keys cannot be read.
func (k *Keeper) Stored(ctx context.Context) (*record.Checkpoint, uint32, error) {
	t, err := k.held()
	k.mu.Lock()
	read, checkpoint, serverID := k.read, k.checkpoint, k.serverID
	k.mu.Unlock()
	switch {
	case !read && err == nil:
		return k.readStored(ctx, t)
	case checkpoint == nil:
		return nil, serverID, nil
	}
	c, err := record.Decode[*record.Checkpoint](checkpoint)
	return c, serverID, err
}

func (k *Keeper) readStored(ctx context.Context, t Term) (*record.Checkpoint, uint32, error) {
	view, err := t.Read(ctx)
	if err := errors.Join(err, view.Unreadable); err != nil {
		return nil, 0, err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.read, k.checkpoint, k.serverID, k.unsaved = true, nil, view.ServerID, false
	if view.Checkpoint != nil {
		k.checkpoint = view.Checkpoint.Encode()
	}
	return view.Checkpoint, view.ServerID, nil
}

// OfferCheckpoint leaves c for Flush.
func (k *Keeper) OfferCheckpoint(c record.Checkpoint) {
	data := c.Encode()
	k.mu.Lock()
	defer k.mu.Unlock()
	k.checkpoint, k.unsaved = data, true
}

// SaveCheckpoint stores etcd's copy of the position.
func (k *Keeper) SaveCheckpoint(ctx context.Context, c record.Checkpoint) error {
	k.OfferCheckpoint(c)
	return k.Flush(ctx)
}

// FlushIsDue reports whether to call Flush now.
func (k *Keeper) FlushIsDue() bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.unsaved && k.term.Session != nil && !time.Now().Before(k.saveAt)
}

// Flush saves the last checkpoint that was offered, unless etcd has it.
func (k *Keeper) Flush(ctx context.Context) error {
	select {
	case k.saving <- struct{}{}:
		defer func() { <-k.saving }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	t, err := k.held()
	k.mu.Lock()
	checkpoint, unsaved := k.checkpoint, k.unsaved
	k.unsaved = false
	k.mu.Unlock()
	if !unsaved {
		return nil
	}
	if err == nil {
		err = t.SaveCheckpoint(ctx, checkpoint)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.saveAt = time.Time{}
	if err != nil {
		k.unsaved, k.saveAt = true, time.Now().Add(saveRetry)
	}
	return err
}

// ClaimServerID is [Term.ClaimServerID].
func (k *Keeper) ClaimServerID(ctx context.Context, id, old uint32) error {
	t, err := k.held()
	if err == nil {
		err = t.ClaimServerID(ctx, id, old)
	}
	if err == nil {
		k.setServerID(id)
	}
	return err
}

// AllotServerID is [Term.AllotServerID].
func (k *Keeper) AllotServerID(ctx context.Context, inUse func(uint32) bool) (uint32, error) {
	t, err := k.held()
	if err != nil {
		return 0, err
	}
	id, err := t.AllotServerID(ctx, inUse)
	if err == nil {
		k.setServerID(id)
	}
	return id, err
}

func (k *Keeper) setServerID(id uint32) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.serverID = id
}
