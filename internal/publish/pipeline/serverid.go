package pipeline

import (
	"cmp"
	"context"
	"errors"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

// identify settles the environment's server-id. The stream's record goes
// before etcd, which may have been restored from a backup.
func (r *run) identify(ctx context.Context, conn *source.Conn, recordedID uint32) (source.Replica, error) {
	self := source.Replica{Host: source.ReplicaHost(r.Config.Env)}
	self.ServerID = cmp.Or(r.Config.Source.ServerID, recordedID, r.storedServerID)
	replicas, err := conn.Replicas()
	if err != nil {
		return self, err
	}
	if self.ServerID != 0 {
		if err := conn.CheckServerID(self, replicas); err != nil {
			if r.Config.Source.ServerID != 0 {
				err = fault.Local(err) // an allotted id is every replica's
			}
			return self, err
		}
		if self.ServerID != r.storedServerID {
			err = r.Term.ClaimServerID(ctx, self.ServerID, r.storedServerID)
		}
		if !errors.Is(err, config.ErrServerIDTaken) {
			return self, fault.In(fault.Etcd, err)
		}
		if r.Config.Source.ServerID != 0 {
			return self, fault.Halt(fault.Etcd, "%w", err)
		}
		r.reportIncident("the server-id went to another environment while etcd had no record of it, so a new one is allotted")
	}
	self.ServerID, err = r.Term.AllotServerID(ctx, func(id uint32) bool {
		_, registered := replicas[id]
		return registered || id == conn.ServerID
	})
	return self, fault.In(fault.Etcd, err)
}
