package pipeline

import (
	"context"
	"errors"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/definitions"
	"github.com/binlogd/binlogd/internal/wait"
)

// A run goes on without notices or definitions if NATS does not allow them. This file ends such a run once NATS does.

// The pause between looks at an obstacle doubles, since each one that NATS refuses is a line in its log.
const firstPause, longestPause = time.Second, time.Minute

var errObstacleGone = fault.In(fault.NATS, errors.New("NATS now allows what notices need; connecting again to publish them"))

// findObstacle returns a test of whether NATS has stopped being in the way of notices, or nil if it is not in their way.
// The stream's subjects need no test, since a change of those ends any run.
func (p *producer) findObstacle(ctx context.Context) func(context.Context) bool {
	switch {
	case p.notices.denied:
		return p.mayPublishNotices
	case p.notices.muted != "" || len(p.noticeWarnings()) == 0:
		return nil
	case p.mayKeepDefinitions(ctx):
		return nil // they failed for a reason that the test cannot see, so it would end one run after another
	}
	return p.mayKeepDefinitions
}

// awaitRemoval returns errObstacleGone, or why ctx ended.
func (g *guard) awaitRemoval(ctx context.Context) error {
	for pause := firstPause; wait.For(ctx, pause); pause = min(2*pause, longestPause) {
		if g.obstacleIsGone(ctx) {
			return errObstacleGone
		}
	}
	return context.Cause(ctx)
}

func (r *run) mayPublishNotices(ctx context.Context) bool {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	denied, err := r.probeNotices(ctx)
	return err == nil && len(denied) == 0
}

// mayKeepDefinitions creates their stream if need be, since only that shows whether the account has room for it.
func (r *run) mayKeepDefinitions(ctx context.Context) bool {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	nc, err := dialNATS(ctx, r.Config, "probe", endsRun(cancel)...)
	if err != nil {
		return false
	}
	defer nc.Close()
	log, err := definitions.OpenLog(ctx, nc, r.Config)
	if err != nil {
		return false
	}
	if !log.Exists() && (r.reserveBucket(ctx, nc) != nil || log.Create(ctx) != nil) {
		return false
	}
	probe := &streamProbe{cfg: r.Config, nc: nc}
	return probe.try(definitionPatterns(r.Config)) == nil
}
