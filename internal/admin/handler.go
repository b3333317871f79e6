package admin

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
)

// Replica answers for the environment.
type Replica interface {
	Status(ctx context.Context) api.Status
	Activity(ctx context.Context) api.Activity
	Position(ctx context.Context) api.Position
	Alive() bool
	Ready() bool
}

// Orders changes the environment. Each order returns once it has taken effect, or with an error that wraps one of
// package api's.
type Orders interface {
	// Disconnect lasts for d or, if that is zero, until Connect.
	Disconnect(ctx context.Context, by, reason string, d time.Duration, consent api.Replacement) error
	Connect(ctx context.Context, by string) error
	// Switchover hands over to the named node or, if to is empty, any standby.
	Switchover(ctx context.Context, by, to string) error
	Move(ctx context.Context, by string, m api.Move) (api.Moved, error)
	Snapshot(ctx context.Context, by string, r api.SnapshotRequest) (api.Snapshot, error)
	CancelSnapshot(ctx context.Context, id string) (api.Snapshot, error)
	Definition(ctx context.Context, db, table string) (api.Definition, error)
	SetDefinition(ctx context.Context, by, db, table string, r api.DefinitionRequest) (api.Definition, error)
}

// Options holds what the routes serve.
type Options struct {
	Replica Replica
	Orders  Orders
	// Remedies returns the commands that an environment's error names.
	Remedies func(env, problem string) []api.Command
	// Env and Dial lead to the stream, for searches and for moving consumers.
	Env     string
	Dial    Dialer
	Metrics http.Handler
	Token   config.Secret
	Pprof   bool
	Log     *slog.Logger
}

type handler struct {
	Options
	searches, moves slots
}

// Handler returns the routes of the admin API.
func Handler(o Options) http.Handler {
	h := &handler{
		Options:  o,
		searches: newSlots(1, "this replica runs one search at a time; try again, or ask another replica"),
		moves:    newSlots(mostMoves, "this replica is busy with other skips and rewinds; try again"),
	}

	v1 := newMux()
	route(v1, "/v1/status", methods{http.MethodGet: h.status})
	route(v1, "/v1/activity", methods{http.MethodGet: h.activity})
	route(v1, "/v1/disconnect", methods{http.MethodPost: h.disconnect})
	route(v1, "/v1/connect", methods{http.MethodPost: h.connect})
	route(v1, "/v1/switchover", methods{http.MethodPost: h.switchover})
	route(v1, "/v1/position", methods{http.MethodGet: h.position, http.MethodPut: h.move})
	route(v1, "/v1/snapshots", methods{http.MethodGet: h.snapshots, http.MethodPost: h.addSnapshot})
	route(v1, "/v1/snapshots/{id}", methods{http.MethodGet: h.snapshot, http.MethodDelete: h.cancelSnapshot})
	route(v1, "/v1/schema/{db}/{table}", methods{http.MethodGet: h.definition, http.MethodPut: h.setDefinition})
	route(v1, "/v1/consumers/{name}/skip/plan", methods{http.MethodPost: h.planSkip})
	route(v1, "/v1/consumers/{name}/skip", methods{http.MethodPost: h.skip})
	route(v1, "/v1/consumers/{name}/rewind/plan", methods{http.MethodPost: h.planRewind})
	route(v1, "/v1/consumers/{name}/rewind", methods{http.MethodPost: h.rewind})
	route(v1, "/v1/search", methods{http.MethodPost: h.search})

	root := newMux()
	route(root, "/{$}", methods{http.MethodGet: page})
	route(root, "/page/{file}", methods{http.MethodGet: page})
	route(root, "/healthz", methods{http.MethodGet: probe(o.Replica.Alive, "this replica's main loop is not running")})
	route(root, "/readyz", methods{http.MethodGet: probe(o.Replica.Ready, "this replica has not joined yet, or is stopping")})
	route(root, "/metrics", methods{http.MethodGet: o.Metrics.ServeHTTP})
	root.Handle("/v1/", h.guard(v1))
	if o.Pprof {
		root.Handle("/debug/pprof/", h.guard(profiles()))
	}
	return root
}

// profiles leaves out the command line, which may hold a password.
func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}

// newMux and route replace ServeMux's plain-text 404 and 405 with JSON.
func newMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		fail(w, http.StatusNotFound, "no such route; try /, /v1/status, /healthz, /readyz or /metrics")
	})
	return mux
}

type methods map[string]http.HandlerFunc

func route(mux *http.ServeMux, path string, serve methods) {
	for method, handler := range serve {
		mux.HandleFunc(method+" "+path, handler)
	}
	allowed := strings.Join(slices.Sorted(maps.Keys(serve)), ", ")
	mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Allow", allowed)
		fail(w, http.StatusMethodNotAllowed, clip(r.URL.Path)+" takes "+allowed)
	})
}

func probe(ok func() bool, otherwise string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			fail(w, http.StatusServiceUnavailable, otherwise)
			return
		}
		reply(w, http.StatusOK, map[string]bool{"ok": true})
	}
}

func (h *handler) status(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, h.statusFor(r))
}

func (h *handler) activity(w http.ResponseWriter, r *http.Request) {
	activity := h.Replica.Activity(r.Context())
	activity.Changes = append([]api.Change{}, activity.Changes...)
	reply(w, http.StatusOK, activity)
}

func (h *handler) disconnect(w http.ResponseWriter, r *http.Request) {
	var o DisconnectOrder
	if !decode(w, r, &o) {
		return
	}
	var d time.Duration
	if o.For != "" {
		var err error
		d, err = config.ParseDuration(o.For)
		if err != nil {
			reply(w, http.StatusBadRequest, errorBody{Error: `"for" ` + err.Error(), Field: "for"})
			return
		}
	}
	log := h.Log.With("order", "disconnect", "reason", o.Reason, "for", o.For, "replace", o.Replace)
	disconnect := func(ctx context.Context, by string) error {
		return h.Orders.Disconnect(ctx, by, o.Reason, d, o.Replacement)
	}
	if carryOut(w, r, log, o.By, disconnect) {
		h.status(w, r)
	}
}

func (h *handler) connect(w http.ResponseWriter, r *http.Request) {
	var o ConnectOrder
	if !decode(w, r, &o) {
		return
	}
	if carryOut(w, r, h.Log.With("order", "connect"), o.By, h.Orders.Connect) {
		h.status(w, r)
	}
}

func (h *handler) switchover(w http.ResponseWriter, r *http.Request) {
	var o SwitchoverOrder
	if !decode(w, r, &o) {
		return
	}
	switchover := func(ctx context.Context, by string) error { return h.Orders.Switchover(ctx, by, o.To) }
	if carryOut(w, r, h.Log.With("order", "switchover", "to", o.To), o.By, switchover) {
		h.status(w, r)
	}
}

func (h *handler) position(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, h.Replica.Position(r.Context()))
}

func (h *handler) move(w http.ResponseWriter, r *http.Request) {
	var o MoveOrder
	if !decode(w, r, &o) {
		return
	}
	log := h.Log.With("order", "position", "to", o.To, "skip", o.Skip, "all", o.All, "listed", o.Listed, "dry_run", o.DryRun)
	var moved api.Moved
	move := func(ctx context.Context, by string) (err error) {
		moved, err = h.Orders.Move(ctx, by, o.Move)
		return err
	}
	if carryOut(w, r, log, o.By, move) {
		reply(w, http.StatusOK, moved)
	}
}

// carryOut logs an order and gives it to the replica. If that fails, it answers and returns false.
func carryOut(
	w http.ResponseWriter, r *http.Request, log *slog.Logger, name string, order func(ctx context.Context, by string) error,
) bool {
	by := signed(r, name)
	log = log.With("by", by)
	log.Info("admin order received")

	// An order is not abandoned halfway because its client hung up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), orderTimeout)
	defer cancel()
	if err := order(ctx, by); err != nil {
		log.Warn("admin order failed", "error", err)
		fail(w, statusCode(err), err.Error())
		return false
	}
	return true
}

// signed returns who has sent a request. Anyone can claim a name, so the address always goes with it.
func signed(r *http.Request, name string) string {
	if name == "" {
		return client(r)
	}
	return name + " (" + client(r) + ")"
}

func statusCode(err error) int {
	switch {
	case errors.Is(err, api.ErrInvalid):
		return http.StatusBadRequest
	case errors.Is(err, api.ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, api.ErrConflict):
		return http.StatusConflict
	case errors.Is(err, api.ErrUnavailable):
		return http.StatusServiceUnavailable
	case errors.Is(err, api.ErrUnconfirmed), errors.Is(err, context.DeadlineExceeded):
		return http.StatusGatewayTimeout
	}
	return http.StatusInternalServerError
}

type errorBody struct {
	Error string `json:"error"`
	// Field names the part of the body whose value is wrong, if that is known.
	Field string `json:"field,omitempty"`
}

func fail(w http.ResponseWriter, code int, why string) { reply(w, code, errorBody{Error: why}) }

// apiHeader tells binlogd's answers from those of whatever else a wrong URL leads to.
const apiHeader = "Binlogd-Api"

func reply[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set(apiHeader, "1")
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // fails only when the client is gone
}
