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

// journal logs what a replica does, without a line for every retry.
type journal struct {
	log       *slog.Logger
	state     api.State
	component fault.Component
	halt      string
	at        time.Time
}

func (j *journal) decided(d lifecycle.Decision) {
	level := slog.LevelDebug
	if d.Action == lifecycle.Drain || d.Action == lifecycle.Abort || d.Action == lifecycle.HandOver || d.Action == lifecycle.Resign {
		level = slog.LevelInfo
	}
	j.log.Log(context.Background(), level, string(d.Action), "because", d.Why)
}

func (j *journal) note(state api.State, problem error) {
	component, halt := fault.Of(problem).Component, ""
	if state == api.Halted {
		halt = problem.Error()
	}
	if state == j.state && component == j.component && halt == j.halt && (problem == nil || time.Since(j.at) < repeatAfter) {
		return
	}
	j.state, j.component, j.halt, j.at = state, component, halt, time.Now()
	switch {
	case problem == nil:
		j.log.Info("state", "state", state)
	case state == api.Halted:
		j.log.Error("state", "state", state, "error", problem.Error())
	default:
		j.log.Warn("state", "state", state, "error", problem.Error())
	}
}
