package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/consumers"
	"github.com/binlogd/binlogd/internal/protocol"
)

const (
	// mostMoves bounds the plans, skips and rewinds that are under way.
	mostMoves = 4
	// rewindStart bounds what precedes a rewind. The rewind has a limit of its own, and both must fit into the server's.
	rewindStart = 15 * time.Second
)

// SkipPlanRequest is the body of POST /v1/consumers/{name}/skip/plan.
type SkipPlanRequest struct {
	By string `json:"by,omitempty"`
}

// RewindPlanRequest is the body of POST /v1/consumers/{name}/rewind/plan.
type RewindPlanRequest struct {
	api.RewindTarget
	By string `json:"by,omitempty"`
}

// SkipOrder is the body of POST /v1/consumers/{name}/skip.
type SkipOrder struct {
	Plan api.SkipPlan `json:"plan"`
	By   string       `json:"by,omitempty"`
}

// RewindOrder is the body of POST /v1/consumers/{name}/rewind.
type RewindOrder struct {
	Plan api.RewindPlan `json:"plan"`
	By   string         `json:"by,omitempty"`
}

func (o SkipPlanRequest) longest() int   { return len(o.By) }
func (o RewindPlanRequest) longest() int { return len(o.By) }
func (o SkipOrder) longest() int         { return max(len(o.By), len(o.Plan.Stuck.Transaction)) }
func (o RewindOrder) longest() int       { return len(o.By) }

func (h *handler) withConsumers(ctx context.Context, f func(context.Context, consumers.Client) error) error {
	err := h.withStream(ctx, h.moves, func(ctx context.Context, js jetstream.JetStream) error {
		return f(ctx, consumers.Client{JS: js, Env: h.Env})
	})
	if errors.Is(err, protocol.ErrLocked) {
		return fmt.Errorf("%w: %w; try again", api.ErrConflict, err)
	}
	return err
}

// servePlan answers with what plan returns. It changes nothing, so it ends when the client hangs up.
func servePlan[T any](h *handler, w http.ResponseWriter, r *http.Request, plan func(context.Context, consumers.Client) (T, error)) {
	ctx, cancel := context.WithTimeout(r.Context(), orderTimeout)
	defer cancel()
	var answer T
	err := h.withConsumers(ctx, func(ctx context.Context, c consumers.Client) (err error) {
		answer, err = plan(ctx, c)
		return err
	})
	if err != nil {
		err = orKind(err, api.ErrUnavailable)
		fail(w, statusCode(err), err.Error())
		return
	}
	reply(w, http.StatusOK, answer)
}

func (h *handler) planSkip(w http.ResponseWriter, r *http.Request) {
	if !decode(w, r, &SkipPlanRequest{}) {
		return
	}
	servePlan(h, w, r, func(ctx context.Context, c consumers.Client) (api.SkipPlan, error) {
		return c.PlanSkip(ctx, r.PathValue("name"))
	})
}

func (h *handler) planRewind(w http.ResponseWriter, r *http.Request) {
	var o RewindPlanRequest
	if !decode(w, r, &o) {
		return
	}
	if (o.Sequence == 0) == o.Time.IsZero() {
		fail(w, http.StatusBadRequest, `give either a "time" or a "sequence" from 1 on`)
		return
	}
	servePlan(h, w, r, func(ctx context.Context, c consumers.Client) (api.RewindPlan, error) {
		return c.PlanRewind(ctx, r.PathValue("name"), o.RewindTarget)
	})
}

// requirePlan answers and returns false unless an order has a plan, for the consumer in its path.
func requirePlan(w http.ResponseWriter, r *http.Request, consumer string, sequence uint64) bool {
	if consumer == r.PathValue("name") && sequence > 0 {
		return true
	}
	reply(w, http.StatusBadRequest, errorBody{Error: `"plan" must be the answer of POST ` + clip(r.URL.Path) + "/plan", Field: "plan"})
	return false
}

func (h *handler) skip(w http.ResponseWriter, r *http.Request) {
	var o SkipOrder
	if !decode(w, r, &o) || !requirePlan(w, r, o.Plan.Consumer, o.Plan.Stuck.Sequence) {
		return
	}
	o.Plan.Notes = append([]string{}, o.Plan.Notes...)
	var done api.ConsumerSkipped
	skip := func(ctx context.Context, _ string) error {
		return orKind(h.withConsumers(ctx, func(ctx context.Context, c consumers.Client) (err error) {
			done, err = c.Skip(ctx, o.Plan)
			return err
		}), api.ErrUnconfirmed)
	}
	log := h.Log.With("order", "skip", "consumer", clip(o.Plan.Consumer), "sequence", o.Plan.Stuck.Sequence)
	if carryOut(w, r, log, o.By, skip) {
		reply(w, http.StatusOK, done)
	}
}

func (h *handler) rewind(w http.ResponseWriter, r *http.Request) {
	var o RewindOrder
	if !decode(w, r, &o) || !requirePlan(w, r, o.Plan.Consumer, o.Plan.To) {
		return
	}
	o.Plan.Notes = append([]string{}, o.Plan.Notes...)
	var done api.RewindPlan
	rewind := func(ctx context.Context, _ string) error {
		ctx, cancel := context.WithTimeout(ctx, rewindStart)
		defer cancel()
		return orKind(h.withConsumers(ctx, func(ctx context.Context, c consumers.Client) (err error) {
			done, err = c.Rewind(ctx, o.Plan)
			return err
		}), api.ErrUnconfirmed)
	}
	log := h.Log.With("order", "rewind", "consumer", clip(o.Plan.Consumer), "to", o.Plan.To)
	if carryOut(w, r, log, o.By, rewind) {
		reply(w, http.StatusOK, done)
	}
}
