package pipeline

import (
	"fmt"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/mysql/source"
	"github.com/binlogd/binlogd/internal/publish/progress"
)

// survey is what the source's addresses answered, and how far the run had got just before.
type survey struct {
	reading progress.Reading
	servers []source.Server
	at      time.Time
}

func (s survey) find(wanted source.Server) (source.Server, bool) { return s.first(wanted.Is) }

// atAddress returns the server that an address led to.
func (s survey) atAddress(addr string) (source.Server, bool) {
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
	now, answers := s.atAddress(current.Addr)
	before, answered := earlier.atAddress(current.Addr)
	return !listed && answers && answered && now.Is(before)
}

// reasonToLeave returns an error if the run should stop reading current. It compares with what the servers had one
// survey earlier, so that ordinary replication lag is no reason.
func (s survey) reasonToLeave(current source.Server, earlier survey) error {
	pos := s.reading.Position
	if s.moved(current, earlier) {
		return fmt.Errorf("%s leads to another server now", current.Addr)
	}
	if !s.reading.Flowing {
		return nil
	}
	// An idle server has sent all that it is going to.
	idle := s.reading.IdleAt.Sub(earlier.at) > surveyEvery/4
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
		// No address leads to it any more, so it counts as demoted.
		current.Logged = pos.Done
		current.ReadOnly = true
	} else {
		return nil
	}
	for _, before := range earlier.servers {
		other, ok := s.find(before)
		if !ok || other.Is(current) {
			continue
		}
		if pos.ByFile() && !before.ReadOnly && other.Supersedes(current, pos) {
			return fmt.Errorf("leaving a read-only server for the writable one at %s", other.Addr)
		}
		if before.AheadOf(current) && (other.Continues(pos) == nil || other.Supersedes(current, pos)) {
			return fmt.Errorf("leaving a server that stays behind the one at %s", other.Addr)
		}
	}
	return nil
}
