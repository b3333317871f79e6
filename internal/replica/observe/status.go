package observe

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
)

// Alive reports whether the loop is turning. A turn makes a few requests to etcd at most.
func (o *Observer) Alive() bool {
	return time.Since(o.State().updatedAt) < 10*time.Second+4*o.Config.Etcd.Timeout
}

// Ready reports whether the replica has joined and is not stopping.
func (o *Observer) Ready() bool {
	s := o.State()
	return s.Joined && s.Self.State != api.Stopping
}

// Status describes the environment.
func (o *Observer) Status(ctx context.Context) api.Status {
	if s := o.State(); s.View.Leader != "" && !s.Leading() {
		_ = o.AskLeader(ctx, s.View.Leader, false) // without an answer, the last reading ages
	}
	status := o.status(o.State(), time.Now())
	status.Hidden = o.Rules().Descendants()
	return status
}

// Rules returns what is hidden, as far as etcd's copy of the position tells.
func (o *Observer) Rules() *shape.Rules {
	var links *record.Links
	if c := o.State().View.Checkpoint; c != nil {
		links = c.Descent.Links
	}
	return shape.NewRules(o.Config, links)
}

func (o *Observer) status(s State, now time.Time) api.Status {
	reading := o.Progress.Reading()
	status := api.Status{
		Env: o.Config.Env, Node: o.Config.Node, State: s.Self.State, ServerID: s.View.ServerID,
		LagSeconds: reading.LagAt(now).Seconds(), Error: s.Self.Error,
		EnvState: api.Leaderless, Since: s.leaderlessSince,
		Disconnect: s.View.Control.Disconnected(now), Members: []api.Member{},
		Snapshots: listSnapshots(reading, s.View.Control),
	}
	if reading.Position != nil {
		status.Position = reading.Position.Done.String()
	}
	for _, id := range s.View.MemberIDs() {
		member := s.View.Members[id]
		if id == s.Term.Session.ID() { // etcd's copy of it may be a moment old
			member = s.Self
			member.Leader = id == s.View.Leader
		}
		status.Members = append(status.Members, member.Member)
		if !member.Leader {
			continue
		}
		status.Leader = member.Node
		status.EnvState = envState(member.State)
		status.Since = member.Since
		status.Error = cmp.Or(status.Error, member.Error)
	}
	status.Warnings = append(o.leadersWarnings(s, now), failedSnapshots(reading, s.View.Control)...)
	if session := s.Term.Session; session != nil {
		if err := session.Full(); err != nil {
			status.Warnings = append(status.Warnings, "no run can begin and no standby can take over: "+err.Error())
		}
	}
	if status.SettingsDiffer() {
		status.Warnings = append(status.Warnings, "the replicas' settings differ, so a failover would change what is published")
	}
	return status
}

// leadersWarnings returns a new list of what the leader has found, which may be this replica.
func (o *Observer) leadersWarnings(s State, now time.Time) []string {
	switch {
	case s.Leading():
		return o.ownWarnings(now)
	case s.View.Leader == "":
		return []string{}
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return append([]string{}, o.leaderWarnings...)
}

// envState is the state of an environment whose leader is in the given one.
func envState(leader api.State) api.State {
	if leader == api.Standby || leader == api.Starting { // it has yet to hear that it won
		return api.Connecting
	}
	return leader
}

// failedSnapshots returns a warning for each failure that is outstanding.
func failedSnapshots(reading progress.Reading, control record.Control) []string {
	var warnings []string
	for _, s := range reading.Snapshots.WithOrders(control.Snapshots) {
		if s.Outstanding() {
			warnings = append(warnings, fmt.Sprintf("snapshot %s, asked for by %s, has failed, so consumers may lack rows: %s. "+
				"Take it again, or accept that with `binlogd snapshot cancel %[1]s`", s.ID, s.By, s.Error))
		}
	}
	return warnings
}

// listSnapshots includes the orders that no run has taken up yet.
func listSnapshots(reading progress.Reading, control record.Control) []api.Snapshot {
	list := []api.Snapshot{}
	for _, s := range reading.Snapshots.WithOrders(control.Snapshots) {
		list = append(list, s.Snapshot)
	}
	return list
}

// Position tells how far the environment has published.
func (o *Observer) Position(ctx context.Context) api.Position {
	p := api.Position{Position: o.Status(ctx).Position}
	if asOf := o.Progress.Reading().AsOf; !asOf.IsZero() {
		p.AsOf = new(asOf.UTC())
	}
	return p
}
