package progress

import (
	"time"

	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/record"
)

// Reading is how far an environment had got at one moment. Replicas of different releases exchange it as JSON.
type Reading struct {
	// Position is a summary, and must not be changed. It is nil before the first run.
	Position *position.Position `json:"position"`
	// AsOf is the time up to which the source's commits are published.
	AsOf time.Time `json:"as_of"`
	// Lag is how old the last published change was at that moment. It is zero if the source had nothing more.
	Lag time.Duration `json:"lag"`
	// IdleAt is when the source said that it had nothing more to send. It is zero if the source has sent more since.
	IdleAt time.Time `json:"-"`
	// Flowing is true while a run is streaming.
	Flowing bool `json:"flowing"`
	// At is when the stream or an idle source last confirmed the position.
	At        time.Time        `json:"at"`
	Snapshots record.Snapshots `json:"snapshots,omitempty"`
}

// freshFor spans a few heartbeats. An older reading means that the pipeline is stuck.
const freshFor = 1500 * time.Millisecond

// LagAt returns the lag at a later time. The lag grows unless something has just shown that it is small.
func (r Reading) LagAt(now time.Time) time.Duration {
	if r.AsOf.IsZero() || r.Flowing && now.Sub(r.At) < freshFor {
		return r.Lag
	}
	return max(now.Sub(r.AsOf), r.Lag)
}
