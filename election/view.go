package election

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/wait"
)

// Term identifies one member's unbroken spell as leader. Zero is no term.
type Term int64

// View is a group at one moment. Its maps must not be changed.
type View struct {
	// Prefix begins each of the group's keys.
	Prefix string
	// Leader is a member's ID, or empty.
	Leader string
	Term   Term
	// Members holds each member's info by ID.
	Members map[string][]byte
	// Values holds the other keys under the group's prefix, without the prefix.
	Values map[string][]byte

	revision int64
}

// Read returns a group's state without joining it.
func Read(ctx context.Context, client *clientv3.Client, prefix string) (View, error) {
	resp, err := client.Get(ctx, prefix, clientv3.WithPrefix())
	if err != nil {
		return View{}, fmt.Errorf("read %s: %w", prefix, err)
	}
	v := View{Prefix: prefix, Members: map[string][]byte{}, Values: map[string][]byte{}, revision: resp.Header.Revision}
	for _, kv := range resp.Kvs {
		v.apply(prefix, kv, false)
	}
	return v, nil
}

func (v *View) apply(prefix string, kv *mvccpb.KeyValue, deleted bool) {
	name := strings.TrimPrefix(string(kv.Key), prefix)
	if name == leaderKey {
		v.Leader, v.Term = string(kv.Value), Term(kv.ModRevision)
		if deleted {
			v.Leader, v.Term = "", 0
		}
		return
	}
	values := v.Values
	if id, ok := strings.CutPrefix(name, membersDir); ok {
		name = id
		values = v.Members
	}
	if deleted {
		delete(values, name)
	} else {
		values[name] = kv.Value
	}
}

// follow feeds s.views and returns why the session is over.
func (s *Session) follow() error {
	var revision int64
	for {
		began := time.Now()
		ctx, cancel := context.WithTimeout(s.ctx, s.cfg.Timeout)
		view, err := Read(ctx, s.client, s.cfg.Prefix)
		cancel()
		if err == nil {
			if view.revision < revision {
				return errors.New("etcd went back in time, as after a restore")
			}
			revision, err = s.watch(view)
			if err != nil {
				return err
			}
		}
		if !wait.For(s.ctx, retryPause-time.Since(began)) || s.ctx.Err() != nil {
			return s.ctx.Err()
		}
	}
}

// watch publishes view and its changes for a while, and returns the revision
// reached. It is short-lived because a watch on a frozen or restored server
// stays silent instead of failing.
func (s *Session) watch(view View) (int64, error) {
	ctx, cancel := context.WithTimeout(clientv3.WithRequireLeader(s.ctx), s.cfg.TTL)
	defer cancel()
	if err := s.publish(view); err != nil {
		return 0, err
	}
	for resp := range s.client.Watch(ctx, s.cfg.Prefix, clientv3.WithPrefix(), clientv3.WithRev(view.revision+1)) {
		view.Members, view.Values = maps.Clone(view.Members), maps.Clone(view.Values)
		for _, ev := range resp.Events {
			view.apply(s.cfg.Prefix, ev.Kv, ev.Type == clientv3.EventTypeDelete)
			view.revision = ev.Kv.ModRevision
		}
		if err := s.publish(view); err != nil {
			return 0, err
		}
	}
	return view.revision, nil
}

// publish offers view to the reader, in place of any that it has not read yet.
func (s *Session) publish(view View) error {
	if _, ok := view.Members[s.ID()]; !ok {
		return errors.New("the lease expired or was revoked")
	}
	select {
	case <-s.views:
	default:
	}
	s.views <- view
	return nil
}
