package source

import (
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/gtid"
	"github.com/binlogd/binlogd/internal/position"
)

const (
	// delayNoise is the delay that a replica can report by rounding alone.
	delayNoise = time.Second
	// lateAfter is the delay from which a running replica counts as behind, until it is down to half of that.
	lateAfter = 6 * time.Second
)

// Upstream follows how far one server is behind the origin of its data. A
// replica that has nothing more to send may only have stopped receiving.
type Upstream struct {
	// AsOf is the time up to which the server has its origin's commits. It is zero if it has them all.
	AsOf time.Time
	// Problem says why the server is behind, and what to do. It is empty for an ordinary delay.
	Problem string

	// currentAt is when the server was last known to have them all.
	currentAt time.Time
	// unapplied is what the server had received at unappliedAt, and has not applied since.
	unapplied   gtid.Set
	unappliedAt time.Time
	heartbeats  uint64
	heartbeatAt time.Time
}

// NewUpstream starts from the time up to which the origin's commits are known to be published, which may be zero.
func NewUpstream(asOf time.Time) *Upstream { return &Upstream{currentAt: asOf} }

// Observe takes what the server said at now, and the witnesses of what was last read from it.
func (u *Upstream) Observe(s Server, read []position.Witness, now time.Time) {
	r := s.Replication
	var lastCommit time.Time
	if len(read) > 0 {
		lastCommit = read[len(read)-1].Time()
	}
	wasLate := u.Problem != ""
	u.AsOf, u.Problem = time.Time{}, ""
	switch {
	case !r.Replicates, r.Stopped && s.wasPromoted(read):
	case r.Stopped:
		u.AsOf = latest(u.currentAt, lastCommit)
		if u.AsOf.IsZero() {
			u.AsOf = now
		}
		u.Problem = s.Describe(Problem{Cause: stoppedCause, Remedy: s.stoppedRemedy()})
	case r.Hidden:
		u.AsOf = u.sinceLastSign(r, lastCommit, now)
	default:
		u.AsOf = u.sinceApplied(r, now)
	}
	if u.AsOf.IsZero() {
		u.currentAt = now
		return
	}
	u.currentAt = u.AsOf
	if delay := now.Sub(u.AsOf); u.Problem == "" && (delay >= lateAfter || wasLate && delay >= lateAfter/2) {
		u.Problem = s.Describe(Problem{
			Cause:  "it is a replica that is behind its primary, because its applier is blocked, delayed or too slow",
			Remedy: "See SHOW REPLICA STATUS there, or " + s.primaryRemedy(),
		})
	}
}

// wasPromoted reports whether a server with stopped replication is the origin of the data now. Only a change that was
// published shows that, since a replica also logs its own grants and maintenance.
func (s Server) wasPromoted(read []position.Witness) bool {
	published := slices.DeleteFunc(slices.Clone(read), func(w position.Witness) bool { return w.Quiet || w.Adopted })
	if s.ReadOnly || len(published) == 0 {
		return false
	}
	last := published[len(published)-1]
	if last.GTID.Flavour == gtid.File {
		return last.ServerID == s.ServerID
	}
	return s.wrote(last.GTID)
}

// sinceApplied does not rely on the server's own figure alone, which can stay at zero while parallel appliers are blocked.
func (u *Upstream) sinceApplied(r Replication, now time.Time) time.Time {
	var asOf time.Time
	// Offsets go back when the server is pointed at another primary.
	outdated := u.unapplied.Flavour() != r.Received.Flavour() || r.Received.Flavour() == gtid.File && !r.Received.Covers(u.unapplied)
	if outdated || r.Applied.Covers(u.unapplied) {
		u.unapplied, u.unappliedAt = r.Received, now
	} else {
		asOf = u.unappliedAt
	}
	if reported := now.Add(-r.Delay); r.Delay > delayNoise && (asOf.IsZero() || reported.Before(asOf)) {
		return reported
	}
	return asOf
}

// sinceLastSign relies on a primary sending either transactions or heartbeats.
// If neither shows for longer than a period, transactions are waiting.
func (u *Upstream) sinceLastSign(r Replication, lastCommit, now time.Time) time.Time {
	if u.heartbeatAt.IsZero() || r.Heartbeats != u.heartbeats {
		u.heartbeats, u.heartbeatAt = r.Heartbeats, now
	}
	sign := latest(u.heartbeatAt, lastCommit)
	if r.HeartbeatPeriod == 0 || now.Sub(sign) < r.HeartbeatPeriod+lateAfter {
		return time.Time{}
	}
	return sign
}

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
