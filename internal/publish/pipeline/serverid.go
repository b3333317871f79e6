package pipeline

import (
	"cmp"
	"context"
	"errors"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// identify settles the environment's server-id. The stream's record goes
// before etcd, which may have been restored from a backup.
func (r *run) identify(ctx context.Context, conn *source.Conn, view store.View) (source.Replica, error) {
	self := source.Replica{Host: source.ReplicaHost(r.Config.Env), ServerID: cmp.Or(r.Config.Source.ServerID, r.record.ServerID, view.ServerID)}
	replicas, err := conn.Replicas()
	if err != nil {
		return self, err
	}
	if self.ServerID != 0 {
		if err := conn.CheckServerID(self, replicas); err != nil {
			return self, err
		}
		if self.ServerID != view.ServerID {
			err = r.Term.ClaimServerID(ctx, self.ServerID, view.ServerID)
		}
		if !errors.Is(err, store.ErrServerIDTaken) {
			return self, fault.In(fault.Etcd, err)
		}
		if r.Config.Source.ServerID != 0 {
			return self, fault.Halt(fault.Etcd, "%w", err)
		}
		r.notice("the server-id went to another environment while etcd had no record of it, so a new one is allotted")
	}
	self.ServerID, err = r.Term.AllotServerID(ctx, func(id uint32) bool {
		_, registered := replicas[id]
		return registered || id == conn.ServerID
	})
	return self, fault.In(fault.Etcd, err)
}
