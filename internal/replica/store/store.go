// Package store lays out an environment's keys in etcd:
//
//	<prefix>/envs/<env>/leader          the leading member, under its lease
//	<prefix>/envs/<env>/members/<id>    each member, under its lease
//	<prefix>/envs/<env>/server-id
//	<prefix>/envs/<env>/control         operators' orders
//	<prefix>/envs/<env>/checkpoint      a copy of the last position record
//	<prefix>/envs/<env>/switchover      a request to one term's leader
//	<prefix>/envs/<env>/roll-call       asks one term's members whether they could stream
//	<prefix>/envs/<env>/halt            when the present halt began
//	<prefix>/envs/<env>/losses          what leaders have seen consumers lose
//	<prefix>/server-ids/<id>            the environment that holds a server-id
//
// Values are JSON with a format version, as package record writes them. What a leader writes through a [Term] is stored
// only while that term runs. A key that this release cannot read is reported, and never overwritten, but for
// roll-call, halt and losses.
package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/binlogd/binlogd/election"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/publish/record"
)

const (
	serverIDKey   = "server-id"
	controlKey    = "control"
	checkpointKey = "checkpoint"
	switchoverKey = "switchover"
	rollCallKey   = "roll-call"
	haltKey       = "halt"
	lossesKey     = "losses"
)

// Env is one environment's part of etcd.
type Env struct {
	Client  *clientv3.Client
	Prefix  string
	Name    string
	Timeout time.Duration
}

// Dir returns the prefix of the environment's keys, which is its election's too.
func (e Env) Dir() string { return e.Prefix + "/envs/" + e.Name + "/" }

// Member is what a replica tells the others. It changes only with the replica's
// state, because every write costs etcd a revision.
type Member struct {
	api.Member
	Since time.Time `json:"since"`
	Error string    `json:"error,omitempty"`
	// HaltedOn is the transaction that a halted leader cannot get past, if it is one.
	HaltedOn gtid.GTID `json:"halted_on,omitzero"`
	// HaltedFor is the cause of that, if later transactions can be searched for it.
	HaltedFor fault.Cause `json:"halted_for,omitempty"`
	// AppliedRev is the revision of the orders that a leader has acted on.
	AppliedRev int64 `json:"obeyed,omitempty"`
	// Stuck is set by a leader whose fault a standby may not have.
	Stuck bool `json:"stuck,omitempty"`
	// CanLead is set by a standby that has reached the source and NATS since the leader became stuck.
	CanLead bool `json:"able,omitempty"`
	// Selection, Selects and Profile are as [config.Config] gives them. A member of an earlier release has none.
	Selection string `json:"selection,omitempty"`
	Selects   string `json:"selects,omitempty"`
	Profile   string `json:"profile,omitempty"`
	// Answers is set by a member that answers roll calls, as one of an earlier release does not. Answer is its last.
	Answers bool   `json:"answers,omitempty"`
	Answer  Answer `json:"answer,omitzero"`
}

// Switchover asks the leader of a term to hand over to a member.
type Switchover struct {
	Term election.Term `json:"term"`
	To   string        `json:"to"`
	By   string        `json:"by"`
}

// View is an environment at one moment.
type View struct {
	Leader     string // a key of Members, or empty
	Term       election.Term
	Members    map[string]Member
	ServerID   uint32
	Control    record.Control
	Checkpoint *record.Checkpoint
	Switchover Switchover
	RollCall   RollCall
	Halt       Halt
	Losses     record.Losses
	// Unreadable is set if a key is damaged or from a later release.
	Unreadable error
}

// DecodeView reads the keys of an election's view.
func DecodeView(raw election.View) View {
	v := View{Leader: raw.Leader, Term: raw.Term, Members: map[string]Member{}}
	for id, info := range raw.Members {
		m, err := record.Decode[Member](info)
		if err != nil {
			m = Member{Member: api.Member{Node: id, State: api.Starting}}
		}
		m.Leader = id == raw.Leader
		v.Members[id] = m
	}
	var id serverID
	v.Unreadable = errors.Join(
		decodeKey(raw, serverIDKey, &id),
		decodeKey(raw, controlKey, &v.Control),
		decodeKey(raw, checkpointKey, &v.Checkpoint),
		decodeKey(raw, switchoverKey, &v.Switchover))
	// No event depends on these, so one that cannot be read counts as absent.
	_ = decodeKey(raw, rollCallKey, &v.RollCall)
	_ = decodeKey(raw, haltKey, &v.Halt)
	_ = decodeKey(raw, lossesKey, &v.Losses)
	v.ServerID = id.ID
	return v
}

func decodeKey[T any](raw election.View, key string, into *T) (err error) {
	data, ok := raw.Values[key]
	if !ok {
		return nil
	}
	*into, err = record.Decode[T](data)
	if err != nil {
		return fmt.Errorf("etcd key %s: %w", raw.Prefix+key, err)
	}
	return nil
}

// MemberIDs lists the members in the order of their node names.
func (v View) MemberIDs() []string {
	return slices.SortedFunc(maps.Keys(v.Members), func(a, b string) int {
		return cmp.Or(cmp.Compare(v.Members[a].Node, v.Members[b].Node), cmp.Compare(a, b))
	})
}

// KeepsSelection reports whether a member would publish what the environment last did, as far as is known.
func (v View) KeepsSelection(id string) bool {
	own := v.Members[id].Selection
	return v.Checkpoint == nil || v.Checkpoint.Selection == "" || own == "" || own == v.Checkpoint.Selection
}

// Standbys lists the members that stand by, the best successor first. Those that keep the selection precede the rest.
// Among equals it goes on from the leader, so that two with one fault do not hand over to each other while a third could work.
func (v View) Standbys() []string {
	ids := v.MemberIDs()
	next := slices.Index(ids, v.Leader) + 1
	var keeping, changing []string
	for _, id := range slices.Concat(ids[next:], ids[:next]) {
		switch {
		case id == v.Leader || v.Members[id].State != api.Standby:
		case v.KeepsSelection(id):
			keeping = append(keeping, id)
		default:
			changing = append(changing, id)
		}
	}
	return append(keeping, changing...)
}

// MemberList lists the members as the admin API shows them.
func (v View) MemberList() []api.Member {
	list := []api.Member{}
	for _, id := range v.MemberIDs() {
		list = append(list, v.Members[id].Member)
	}
	return list
}

// Read returns the environment as it is now.
func (e Env) Read(ctx context.Context) (View, error) {
	ctx, cancel := context.WithTimeout(ctx, e.Timeout)
	defer cancel()
	raw, err := election.Read(ctx, e.Client, e.Dir())
	return DecodeView(raw), err
}

// Members lists an environment's running replicas.
func Members(ctx context.Context, client *clientv3.Client, prefix, env string) ([]api.Member, error) {
	raw, err := election.Read(ctx, client, Env{Prefix: prefix, Name: env}.Dir())
	return DecodeView(raw).MemberList(), err
}

// UpdateControl replaces the orders with what change makes of them, and returns that.
func (e Env) UpdateControl(ctx context.Context, change func(record.Control) record.Control) (record.Control, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*e.Timeout)
	defer cancel()
	key := e.Dir() + controlKey
	for {
		resp, err := e.Client.Get(ctx, key)
		if err != nil {
			return record.Control{}, fmt.Errorf("read %s: %w", key, err)
		}
		var control record.Control
		var revision int64
		if len(resp.Kvs) > 0 {
			revision = resp.Kvs[0].ModRevision
			control, err = record.Decode[record.Control](resp.Kvs[0].Value)
			if err != nil {
				return record.Control{}, fmt.Errorf("etcd key %s: %w", key, err)
			}
		}
		control = change(control)
		put, err := e.Client.Txn(ctx).If(clientv3.Compare(clientv3.ModRevision(key), "=", revision)).
			Then(clientv3.OpPut(key, string(record.Encode(control)))).Commit()
		if err != nil {
			return record.Control{}, fmt.Errorf("write %s: %w", key, err)
		}
		if put.Succeeded {
			return control, nil
		}
	}
}

// RestoreControl stores c, unless etcd has newer orders.
func (e Env) RestoreControl(ctx context.Context, c record.Control) error {
	_, err := e.UpdateControl(ctx, c.Newer)
	return err
}

// Term is an environment during one term. Its writes fail with
// election.ErrNotLeader once the term is over.
type Term struct {
	Env
	Session *election.Session
	Term    election.Term
}

// Confirm checks with etcd that the term still runs.
func (t Term) Confirm(ctx context.Context) error { return t.Session.Commit(ctx, t.Term) }

// SaveCheckpoint stores etcd's copy of the position, as [record.Checkpoint.Encode] gives it.
func (t Term) SaveCheckpoint(ctx context.Context, checkpoint []byte) error {
	return t.Session.Commit(ctx, t.Term, clientv3.OpPut(t.Dir()+checkpointKey, string(checkpoint)))
}

// SaveLosses stores l.
func (t Term) SaveLosses(ctx context.Context, l record.Losses) error {
	return t.Session.Commit(ctx, t.Term, clientv3.OpPut(t.Dir()+lossesKey, string(record.Encode(l))))
}

// RequestSwitchover asks the term's leader to hand over to a member.
func (t Term) RequestSwitchover(ctx context.Context, to, by string) error {
	request := record.Encode(Switchover{Term: t.Term, To: to, By: by})
	return t.Session.Commit(ctx, t.Term, clientv3.OpPut(t.Dir()+switchoverKey, string(request)))
}
