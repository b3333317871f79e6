package pipeline

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

// guard returns an error when the stream of events looks healthy but is not:
// the server was demoted, its address leads elsewhere now, or it is taking
// changes that it does not log. The next run then chooses a server afresh.
// Meanwhile it keeps track of how far the server is behind its own primary.
func (r *run) guard(ctx context.Context, current source.Server, upstream *source.Upstream) error {
	var wg sync.WaitGroup
	defer wg.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	cascades, addr := make(chan []string, 1), current.Addr
	wg.Go(func() { cascades <- r.cascades(ctx, addr) })

	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	var earlier survey
	latest := current
	for {
		select {
		case <-ticker.C:
		case warnings := <-cascades:
			if len(warnings) > 0 {
				r.fixedDoubts = append(r.fixedDoubts, warnings...)
				r.doubt(latest)
			}
			continue
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		// The reading comes first, so that no server can seem to lack what was published meanwhile.
		now := survey{reading: r.Progress.Reading(), servers: source.Survey(ctx, r.Config.Source), at: time.Now()}
		if err := now.judge(current, earlier); err != nil {
			return fault.In(fault.Source, err)
		}
		if fresh, ok := now.find(current); ok {
			latest = fresh
			r.doubt(latest)
			upstream.Observe(fresh, r.Progress.Reading().Position.Witnesses, now.at)
			r.Progress.setUpstream(upstream.AsOf, upstream.Problem)
		}
		earlier = now
	}
}

// doubt puts up the warnings about the stream and the server, and logs those that are new.
func (r *run) doubt(server source.Server) {
	doubts := slices.Clone(r.fixedDoubts)
	for _, problem := range server.Doubts() {
		doubts = append(doubts, server.Describe(problem))
	}
	for _, doubt := range r.Progress.setDoubts(doubts) {
		r.Log.Warn(doubt)
	}
}

// survey is what the source's addresses answered, and how far the run had got just before.
type survey struct {
	reading Reading
	servers []source.Server
	at      time.Time
}

func (s survey) find(wanted source.Server) (source.Server, bool) { return s.first(wanted.Is) }

// through returns the server that an address led to.
func (s survey) through(addr string) (source.Server, bool) {
	return s.first(func(server source.Server) bool { return server.Addr == addr })
}

func (s survey) first(match func(source.Server) bool) (source.Server, bool) {
	i := slices.IndexFunc(s.servers, match)
	if i < 0 {
		return source.Server{}, false
	}
	return s.servers[i], true
}

// moved reports whether two surveys in a row found one other server at current's address, and current at none.
func (s survey) moved(current source.Server, earlier survey) bool {
	_, listed := s.find(current)
	now, answers := s.through(current.Addr)
	before, answered := earlier.through(current.Addr)
	return !listed && answers && answered && now.Is(before)
}

// judge compares with what servers had one survey earlier, so that ordinary replication lag is no reason to leave.
func (s survey) judge(current source.Server, earlier survey) error {
	pos := s.reading.Position
	if s.moved(current, earlier) {
		return fmt.Errorf("%s leads to another server now", current.Addr)
	}
	if !s.reading.Flowing {
		return nil
	}
	// Idle, the position is all that the server has to send.
	idle := s.reading.IdleAt.Sub(earlier.at) > checkEvery/4
	if fresh, reached := s.find(current); reached {
		if !fresh.Logged.Covers(pos.Touched()) {
			return fmt.Errorf("source %s no longer lists transactions that it had sent", current.Addr)
		}
		before, ok := earlier.find(current)
		if ok && idle && !pos.Done.Covers(before.Executed) || fresh.DropsReplicatedChanges() {
			return fmt.Errorf("source %s has transactions that it does not send", current.Addr)
		}
		current = fresh
	} else if idle {
		current.Logged, current.ReadOnly = pos.Done, true // no address leads to it any more
	} else {
		return nil
	}
	for _, before := range earlier.servers {
		other, ok := s.find(before)
		if ok && !other.Is(current) && before.AheadOf(current) && (other.Continues(pos) == nil || other.Supersedes(current, pos)) {
			return fmt.Errorf("leaving a server that stays behind the one at %s", other.Addr)
		}
	}
	return nil
}
