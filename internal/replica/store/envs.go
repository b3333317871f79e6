package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Names lists the environments that have keys under e.Prefix. It ignores e.Name.
func (e Env) Names(ctx context.Context) ([]string, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	dir := e.Prefix + "/envs/"
	resp, err := e.Client.Get(ctx, dir, clientv3.WithPrefix(), clientv3.WithKeysOnly())
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", dir, err)
	}
	var names []string
	for _, kv := range resp.Kvs {
		if name, _, ok := strings.Cut(string(kv.Key[len(dir):]), "/"); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// ErrLive means that an environment still has a member.
var ErrLive = errors.New("stop every replica first; one that was killed counts until its lease ends")

// Vacant returns an ErrLive that names the members, if there are any.
func (v View) Vacant() error {
	var nodes []string
	for _, m := range v.MemberList() {
		nodes = append(nodes, m.Node)
	}
	if len(nodes) == 0 {
		return nil
	}
	return fmt.Errorf("it has live members (%s): %w", strings.Join(nodes, ", "), ErrLive)
}

// Retire removes the environment's keys and its claims on server-ids, in one
// step and only if it has no member at that moment.
func (e Env) Retire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 3*e.Timeout)
	defer cancel()
	for {
		claims, err := e.Client.Get(ctx, e.Prefix+"/server-ids/", clientv3.WithPrefix())
		if err != nil {
			return fmt.Errorf("read the server-ids: %w", err)
		}
		view, err := e.Read(ctx)
		if err != nil {
			return err
		}
		if err := view.Vacant(); err != nil {
			return err
		}
		// A member that the view lacks wrote its key after the claims were read.
		unchanged := []clientv3.Cmp{clientv3.Compare(clientv3.ModRevision(e.Dir()), "<", claims.Header.Revision+1).WithPrefix()}
		removals := []clientv3.Op{clientv3.OpDelete(e.Dir(), clientv3.WithPrefix())}
		for _, kv := range claims.Kvs {
			var claim serverID // of any format version
			if json.Unmarshal(kv.Value, &claim) == nil && claim.Env == e.Name {
				unchanged = append(unchanged, clientv3.Compare(clientv3.ModRevision(string(kv.Key)), "=", kv.ModRevision))
				removals = append(removals, clientv3.OpDelete(string(kv.Key)))
			}
		}
		resp, err := e.Client.Txn(ctx).If(unchanged...).Then(removals...).Commit()
		if err != nil {
			return fmt.Errorf("remove %s: %w", e.Dir(), err)
		}
		if resp.Succeeded {
			return nil
		}
	}
}

// Writable returns an error if etcd would refuse the environment's writes. It
// changes nothing: etcd checks the permissions of a branch that it does not take.
func (e Env) Writable(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	key := e.Dir() + checkpointKey
	never := clientv3.Compare(clientv3.Version(key), "<", 0)
	_, err := e.Client.Txn(ctx).If(never).Then(clientv3.OpPut(key, ""), clientv3.OpPut(e.claimKey(DeriveServerID(e.Name)), "")).Commit()
	if err != nil {
		return fmt.Errorf("write under %s/: %w", e.Prefix, err)
	}
	return nil
}
