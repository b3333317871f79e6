package pipeline

import (
	"context"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/progress"
)

const (
	// surveyEvery is how often the guard looks at the source's addresses.
	surveyEvery = 2 * time.Second
	// failoverTakes is how long after a change of the server's role its address is expected to move.
	failoverTakes = time.Minute
)

// guard ends a run whose stream of events looks healthy but is not. The server may have been demoted, its address may
// lead elsewhere now, or it may be taking changes that it does not log. The next run then chooses a server afresh.
//
// Meanwhile the guard keeps the warnings about the server up to date, and follows how far the server is behind its own primary.
type guard struct {
	*run
	// server is the one that is being read, as it was when the run began.
	server   source.Server
	upstream *source.Upstream
	// witnesses describes the last transactions that were read.
	witnesses []position.Witness
	// obstacleIsGone is nil unless NATS keeps the run from giving notices.
	obstacleIsGone func(context.Context) bool
	// roleChangedAt is when the server was last found demoted or promoted.
	roleChangedAt time.Time
}

// watch returns the reason to end the run, or why ctx ended.
func (g *guard) watch(ctx context.Context) error {
	ticker := time.NewTicker(surveyEvery)
	defer ticker.Stop()
	lookout := source.NewLookout(g.Config.Source, g.Config.Source.Recheck)
	defer lookout.Close()
	var earlier survey
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		// The reading comes first, so that no server can seem to lack what was published meanwhile.
		now := survey{reading: g.Progress.Reading(), servers: lookout.Survey(ctx, g.server.Flavour), at: time.Now()}
		if err := now.reasonToLeave(g.server, earlier); err != nil {
			return fault.In(fault.Source, err)
		}
		if fresh, ok := now.find(g.server); ok {
			if now.reading.Flowing && fresh.OffersGTIDs(*now.reading.Position) {
				return fault.In(fault.Source, fmt.Errorf("source %s has GTIDs now; connecting again to go on by them", fresh.Addr))
			}
			g.warn(progress.Source, fresh.DescribeEach(fresh.Warnings()))
			g.observeUpstream(fresh, now.at)
		}
		if g.doubtsAddress(now, earlier) {
			lookout.Close()
		}
		earlier = now
	}
}

// doubtsAddress reports whether the next survey needs new logins. Only those show where a proxy leads now.
func (g *guard) doubtsAddress(now, earlier survey) bool {
	fresh, found := now.find(g.server)
	if !found {
		return true // a load balancer's one stray answer must not count twice
	}
	before, ok := earlier.find(g.server)
	if !ok {
		before = g.server
	}
	if fresh.ReadOnly != before.ReadOnly || fresh.Replicates != before.Replicates {
		g.roleChangedAt = now.at
	}
	return now.at.Sub(g.roleChangedAt) < failoverTakes
}

func (g *guard) observeUpstream(server source.Server, now time.Time) {
	// Until the run has written its first batch, the reading is from before it began, and may have no position.
	if reading := g.Progress.Reading(); reading.Flowing {
		g.witnesses = reading.Position.Witnesses
	}
	g.upstream.Observe(server, g.witnesses, now)
	g.Progress.SetUpstream(progress.Upstream{AsOf: g.upstream.AsOf, Problem: g.upstream.Problem})
}

// findWeaknesses warns of those of the server, and of selected tables whose changes are not logged.
func (g *guard) findWeaknesses(conn *source.Conn) error {
	unlogged, err := conn.Unlogged(g.Config.Tables)
	if err != nil {
		return err
	}
	g.warn(progress.BinlogFilters, conn.DescribeEach(unlogged))
	g.warn(progress.Source, conn.DescribeEach(conn.Warnings()))
	return nil
}
