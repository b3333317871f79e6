package worker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/progress"
)

// Alive reports whether the loop is turning. A turn makes a few requests to etcd at most.
func (w *Worker) Alive() bool {
	return time.Since(w.board.read().turnedAt) < 10*time.Second+4*w.Config.Etcd.Timeout
}

// Ready reports whether the replica has joined and is not stopping.
func (w *Worker) Ready() bool {
	s := w.board.read()
	return s.joined && s.self.State != api.Stopping
}

// Status describes the environment. It answers whatever is down.
func (w *Worker) Status(ctx context.Context) api.Status {
	if s := w.board.read(); s.view.Leader != "" && !s.leading() {
		_ = s.peers.ask(ctx, s.view.Leader) // without an answer, the last reading ages
	}
	return w.status(w.board.read(), time.Now())
}

func (w *Worker) status(s posting, now time.Time) api.Status {
	reading := w.progress.Reading()
	status := api.Status{
		Env: w.Config.Env, Node: w.Config.Node, State: s.self.State, ServerID: s.view.ServerID,
		LagSeconds: reading.LagAt(now).Seconds(), Error: s.self.Error,
		EnvState: api.Leaderless, Since: s.leaderless,
		Disconnect: s.view.Control.Disconnected(now), Members: []api.Member{}, Warnings: []string{},
		Snapshots: listSnapshots(reading, s.view.Control),
	}
	if reading.Position != nil {
		status.Position = reading.Position.Done.String()
	}
	for _, id := range s.view.MemberIDs() {
		member := s.view.Members[id]
		if id == s.term.Session.ID() { // etcd's copy of it may be a moment old
			member = s.self
			member.Leader = id == s.view.Leader
		}
		status.Members = append(status.Members, member.Member)
		if !member.Leader {
			continue
		}
		status.Leader, status.EnvState, status.Since = member.Node, envState(member.State), member.Since
		status.Error = cmp.Or(status.Error, member.Error)
	}
	if s.leading() {
		status.Warnings = w.ownWarnings(now)
	} else if s.view.Leader != "" {
		status.Warnings = s.peers.leaderWarnings()
	}
	status.Warnings = append(slices.Clip(status.Warnings), failedSnapshots(reading, s.view.Control)...)
	if session := s.term.Session; session != nil {
		if err := session.Full(); err != nil {
			status.Warnings = append(status.Warnings, "no run can begin and no standby can take over: "+err.Error())
		}
	}
	if status.SettingsDiffer() {
		status.Warnings = append(status.Warnings, "the replicas' settings differ, so a failover would change what is published")
	}
	return status
}

// envState is the state of an environment whose leader is in the given one.
func envState(leader api.State) api.State {
	if leader == api.Standby || leader == api.Starting { // it has yet to hear that it won
		return api.Connecting
	}
	return leader
}

// Metrics is what a replica exports.
type Metrics struct {
	Status        api.Status
	Version       string
	Settings      string
	Leading       bool
	LeaderChanges uint64
	Errors        map[fault.Component]uint64
	Progress      *progress.Tracker
	// FailedSnapshots counts the failures that the status warns of.
	FailedSnapshots int
}

// Metrics returns the present figures, without waiting for any server.
func (w *Worker) Metrics() Metrics {
	s := w.board.read()
	return Metrics{
		Status: w.status(s, time.Now()), Version: w.Version, Settings: w.Config.Fingerprint(),
		Leading: s.leading(), LeaderChanges: s.leaderChanges, Errors: s.errors, Progress: &w.progress,
		FailedSnapshots: len(failedSnapshots(w.progress.Reading(), s.view.Control)),
	}
}
