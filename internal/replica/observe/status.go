package observe

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/shape"
	"github.com/binlogd/binlogd/internal/replica/store"
)

// Alive reports whether the loop is turning. A turn waits for few requests to etcd.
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
	if id := o.State().leaderID(); id != "" {
		// Without an answer, the last reading ages.
		if report, err := o.Peers.AskReport(ctx, id, false, 500*time.Millisecond); err == nil {
			o.Hear(report)
		}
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
		Env: o.Config.Env, Node: o.Config.Node, State: s.Self.State, ServerID: cmp.Or(s.View.ServerID, s.Heard.ServerID),
		LagSeconds: reading.LagAt(now).Seconds(), Error: s.Self.Error,
		EnvState: api.Leaderless, Since: s.leaderlessSince,
		Disconnect: s.disconnect(now), Members: s.members(), Warnings: o.leadersWarnings(s, now),
		Snapshots: listSnapshots(reading, s.View.Control),
	}
	if reading.Position != nil {
		status.Position = reading.Position.Done.String()
	}
	if leader, ok := s.Leader(); ok {
		status.Leader, status.EnvState, status.Since = leader.Node, envState(leader.State), s.since(leader, now)
		status.Error = cmp.Or(status.Error, leader.Error)
		if s.Term.Session == nil { // that does not keep the environment from streaming
			status.Error = leader.Error
			status.Warnings = append(status.Warnings, s.etcdWarning())
		}
		if !s.Leading() && now.Sub(s.inTouchAt) > outOfTouchAfter {
			status.Warnings = append(status.Warnings, outOfTouchWarning(leader))
		}
	}
	status.Warnings = append(status.Warnings, failedSnapshots(reading, s.View.Control)...)
	if !o.Solo && s.lacksStandby() {
		status.Warnings = append(status.Warnings, api.NoStandby)
	}
	if status.SettingsDiffer() {
		status.Warnings = append(status.Warnings,
			"the replicas' settings differ, so a failover would change what is published"+selectionDifferences(s.View))
	}
	return status
}

// members lists those of etcd's view. Without one, it lists any leader and this replica.
func (s State) members() []api.Member {
	members := []api.Member{}
	leader, led := s.Leader()
	if len(s.View.Members) == 0 && led {
		members = append(members, leader.Member)
		if !s.Leading() {
			members = append(members, s.Self.Member)
		}
	}
	for _, id := range s.View.MemberIDs() {
		switch self := id == s.Term.Session.ID(); {
		case self && !s.Leading():
			members = append(members, s.Self.Member)
		case self, id == s.View.Leader:
			members = append(members, leader.Member)
		default:
			members = append(members, s.View.Members[id].Member)
		}
	}
	return members
}

// outOfTouchAfter is longer than a takeover or a reconnect to NATS keeps a standby without reports.
const outOfTouchAfter = 3 * time.Second

func outOfTouchWarning(leader store.Member) string {
	return fmt.Sprintf("this replica does not hear the leader through NATS, so the lag and the warnings here may be out of date; "+
		"ask %s at %s. If that does not warn of NATS, check that both have the same nats.url, account and domain", leader.Node, leader.Admin)
}

func (s State) etcdWarning() string {
	if !s.Leading() && s.Heard.Elected {
		return "this replica cannot take over: " + fault.Describe(s.Lost)
	}
	return "there is no failover while the leader goes on without etcd. This replica has " + fault.Describe(s.Lost)
}

// leadersWarnings returns a new list of what the leader has found, which may be this replica. Without a leader, the last one's stand.
func (o *Observer) leadersWarnings(s State, now time.Time) []string {
	if _, led := s.Leader(); s.Leading() || !led {
		return s.ownWarnings(o.Progress.Findings(now))
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return s.withQuota(append([]string{}, o.leaderWarnings...))
}

func (s State) ownWarnings(f progress.Findings) []string { return s.withQuota(f.Warnings()) }

// withQuota adds a warning if etcd is too full for this replica's writes, unless the leader has found the same.
func (s State) withQuota(warnings []string) []string {
	if s.Term.Session == nil {
		return warnings
	}
	err := s.Term.Session.Full()
	if err == nil {
		return warnings
	}
	warning := "no standby can take over: " + err.Error()
	if slices.Contains(warnings, warning) {
		return warnings
	}
	return append(warnings, warning)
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
