package store

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"strconv"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// serverID is the value of both the environment's key and the claim on the id.
type serverID struct {
	ID  uint32 `json:"server_id"`
	Env string `json:"env"`
}

// Allotted ids lie above the small numbers that people choose, and fit a signed 32-bit integer.
const (
	firstAllotted = 1 << 30
	allottable    = 1 << 30
)

// DeriveServerID returns the id that an environment gets unless it clashes.
func DeriveServerID(env string) uint32 {
	h := fnv.New32a()
	h.Write([]byte(env))
	return firstAllotted + h.Sum32()%allottable
}

func (e Env) claimKey(id uint32) string {
	return e.Prefix + "/server-ids/" + strconv.FormatUint(uint64(id), 10)
}

// CheckServerID returns [config.ErrServerIDTaken] if another environment holds id.
func (e Env) CheckServerID(ctx context.Context, id uint32) error {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	resp, err := e.Client.Get(ctx, e.claimKey(id))
	if err != nil {
		return fmt.Errorf("look up server-id %d: %w", id, err)
	}
	if len(resp.Kvs) == 0 {
		return nil
	}
	claim, err := record.Decode[serverID](resp.Kvs[0].Value)
	if err != nil {
		return fmt.Errorf("etcd key %s: %w", e.claimKey(id), err)
	}
	if claim.Env != e.Name {
		return fmt.Errorf("server-id %d belongs to environment %q: %w", id, claim.Env, config.ErrServerIDTaken)
	}
	return nil
}

// ClaimServerID makes id the environment's, and gives up old unless that is zero.
func (t Term) ClaimServerID(ctx context.Context, id, old uint32) error {
	value := string(record.Encode(serverID{ID: id, Env: t.Name}))
	ops := []clientv3.Op{clientv3.OpPut(t.claimKey(id), value), clientv3.OpPut(t.Dir()+serverIDKey, value)}
	if old != 0 && old != id {
		ops = append(ops, clientv3.OpDelete(t.claimKey(old)))
	}
	free := clientv3.Compare(clientv3.CreateRevision(t.claimKey(id)), "=", 0)
	if err := t.Session.Commit(ctx, t.Term, clientv3.OpTxn([]clientv3.Cmp{free}, ops, nil)); err != nil {
		return fmt.Errorf("claim server-id %d: %w", id, err)
	}
	return t.CheckServerID(ctx, id)
}

// AllotServerID claims the first id, from the derived one up, that neither
// another environment holds nor inUse rejects.
func (t Term) AllotServerID(ctx context.Context, inUse func(uint32) bool) (uint32, error) {
	for id := DeriveServerID(t.Name); ; id++ {
		if inUse(id) {
			continue
		}
		if err := t.ClaimServerID(ctx, id, 0); !errors.Is(err, config.ErrServerIDTaken) {
			return id, err
		}
	}
}
