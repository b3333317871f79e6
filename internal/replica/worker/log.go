package worker

import (
	"context"
	"log/slog"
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
}

func (s *stateLog) decision(d lifecycle.Decision) {
	level := slog.LevelDebug
	if d.Action == lifecycle.Drain || d.Action == lifecycle.Abort || d.Action == lifecycle.HandOver || d.Action == lifecycle.Resign {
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
