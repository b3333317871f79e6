package worker

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/replica/lifecycle"
)

// repeatAfter is how long a lasting fault goes without being mentioned again.
const repeatAfter = 30 * time.Second

// stateLog logs what a replica does, without a line for every retry.
type stateLog struct {
	log       *slog.Logger
	last      api.State
	component fault.Component
	halt      string
	at        time.Time
	wasActing bool
}

func (s *stateLog) decision(d lifecycle.Decision) {
	level := slog.LevelDebug
	notable := []lifecycle.Action{lifecycle.Drain, lifecycle.Abort, lifecycle.HandOver, lifecycle.Resign, lifecycle.GiveUp}
	if slices.Contains(notable, d.Action) {
		level = slog.LevelInfo
	}
	s.log.Log(context.Background(), level, string(d.Action), "because", d.Why)
}

func (s *stateLog) state(state api.State, problem error) {
	component, halt := fault.Of(problem).Component, ""
	if state == api.Halted {
		halt = problem.Error()
	}
	if state == s.last && component == s.component && halt == s.halt && (problem == nil || time.Since(s.at) < repeatAfter) {
		return
	}
	s.last, s.component, s.halt, s.at = state, component, halt, time.Now()
	switch {
	case problem == nil:
		s.log.Info("state", "state", state)
	case state == api.Halted:
		s.log.Error("state", "state", state, "error", problem.Error())
	default:
		s.log.Warn("state", "state", state, "error", problem.Error())
	}
}

func (s *stateLog) acting(acting bool, lost error) {
	switch {
	case acting == s.wasActing:
	case acting:
		s.log.Warn("leading on without etcd, so there is no failover", "error", lost)
	default:
		s.log.Info("no longer leading without etcd")
	}
	s.wasActing = acting
}
