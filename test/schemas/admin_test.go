package schemas

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/bookmark"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// tour leads one environment through every answer of the admin API.
type tour struct {
	*description
	t       *testing.T
	replica *rig.Replica
}

func TestAdminAPI(t *testing.T) {
	t.Parallel()
	env := newEnv(t, "admin", "CREATE TABLE t (id INT PRIMARY KEY)", "INSERT t VALUES (1), (2)", "CREATE TABLE keyless (v INT)")
	etcd := rig.NewProxy(t, strings.TrimPrefix(shared.etcd.Endpoints()[0], "http://"))
	// The lease outlasts the test and nobody revokes it, so that a frozen leader stays the leader.
	settings := rig.Settings{"admin.token": token, "admin.pprof": "true", "etcd.fast_takeover": "false",
		"etcd.endpoints": "http://" + etcd.Addr, "etcd.lease_ttl": "5m", "etcd.timeout": "5s"}
	a := env.Start(t, "a", settings)
	a.Await(t, api.Streaming)
	x := tour{loadDescription(t), t, a}

	x.requireAllRoutes(t, a)
	x.refusals()
	x.snapshots()
	x.reads()
	x.consumers(env, settings)
	x.call(409, "POST /v1/switchover")
	b := env.Start(t, "b", settings)
	a.AwaitStatus(t, "have a standby", func(s api.Status) bool {
		return slices.ContainsFunc(s.Members, func(m api.Member) bool { return m.State == api.Standby })
	})
	x.call(200, `POST /v1/switchover {"to": "b", "by": "me"}`)
	x.moves()
	x.definitions(env, settings)
	queued := x.fillQueue()

	b.Freeze(t)
	x.unconfirmed(queued[0])

	etcd.Refuse()
	var answers []func()
	for _, line := range []string{"POST /v1/connect", "POST /v1/disconnect", "POST /v1/switchover",
		`PUT /v1/position {"to": "latest"}`, addSnapshot, "DELETE /v1/snapshots/" + queued[1]} {
		answers = append(answers, x.begin(503, line))
	}
	x.replica = env.Start(t, "alone", settings)
	x.call(503, "GET /readyz")
	x.call(200, "GET /v1/status")
	x.call(200, "GET /v1/activity")
	x.call(200, "GET /v1/position")
	x.call(409, getDefinition)
	for _, await := range answers {
		await()
	}
	x.requireAllSeen(t)
}

const (
	addSnapshot   = `POST /v1/snapshots {"tables": ["admin.t"]}`
	getDefinition = "GET /v1/schema/admin/t"
	setDefinition = `PUT /v1/schema/admin/t {"sql": "CREATE TABLE t (id INT PRIMARY KEY)", "by": "me"}`
)

func (x tour) call(code int, line string, headers ...string) []byte {
	x.t.Helper()
	return x.require(x.t, code, send(x.t, x.replica, line, headers...))
}

// begin is call for a slow answer, which the returned function awaits.
func (x tour) begin(code int, line string) func() {
	done := make(chan exchange, 1)
	go func() { done <- send(x.t, x.replica, line) }()
	return func() { x.require(x.t, code, <-done) }
}

func (x tour) refusals() {
	for _, op := range x.operations {
		line := op.method + " " + op.path
		if strings.HasPrefix(op.path, "/v1/") || strings.HasPrefix(op.path, "/debug/") {
			x.call(401, line, "Authorization: Bearer wrong")
			x.call(403, line, "Sec-Fetch-Site: cross-site")
		}
		if op.RequestBody != nil {
			x.call(400, line+` {"unknown": 1}`)
			limit := 64 << 10
			if strings.HasPrefix(op.path, "/v1/schema/") {
				limit = 2 << 20
			}
			x.call(413, line+` {"by": "`+strings.Repeat("x", limit)+`"}`)
		}
	}
	for _, line := range []string{"GET /v1/snapshots/unknown", "DELETE /v1/snapshots/unknown", "GET /page/unknown",
		"GET /debug/pprof/unknown"} {
		x.call(404, line)
	}
}

// snapshots takes one that succeeds and one that fails.
func (x tour) snapshots() {
	x.call(200, "GET /v1/snapshots")
	for body, state := range map[string]api.SnapshotState{
		`{"tables": ["admin.t"], "from": 1, "to": ["2"], "rate": 100, "by": "me"}`: api.Done,
		`{"tables": ["admin.*"]}`: api.Failed,
	} {
		path := "/v1/snapshots/" + decode[api.Snapshot](x.t, x.call(200, "POST /v1/snapshots "+body)).ID
		rig.Eventually(x.t, "the snapshot to be "+string(state), func() error {
			if s := decode[api.Snapshot](x.t, x.call(200, "GET "+path)); s.State != state {
				return fmt.Errorf("it is %+v", s)
			}
			return nil
		})
		if state == api.Failed {
			x.call(200, "DELETE "+path) // accepts the failure
		} else {
			x.call(409, "DELETE "+path)
		}
	}
}

func (x tour) reads() {
	now := time.Now()
	gap := bookmark.Gap{Cause: bookmark.Removed, First: 1, Last: 2, After: now, Before: now, Found: now}
	for _, config := range []jetstream.ConsumerConfig{
		{Durable: "idle"},
		{Durable: "stopped", Metadata: map[string]string{bookmark.Key: bookmark.Bookmark{ID: "id", Gap: &gap}.Encode()}},
	} {
		_, err := shared.nats.JetStream(x.t).CreateConsumer(x.t.Context(), event.StreamName("admin"), config)
		check(x.t, err)
	}
	for _, path := range []string{"/v1/status", "/v1/position", "/v1/snapshots", "/healthz", "/readyz", "/metrics",
		"/", "/page/main.js", "/page/style.css", "/page/icon.svg",
		"/debug/pprof/", "/debug/pprof/heap", "/debug/pprof/profile?seconds=1", "/debug/pprof/trace?seconds=1"} {
		x.call(200, "GET "+path)
	}
	rig.Eventually(x.t, "an activity with all its parts", func() error {
		answer := x.call(200, "GET /v1/activity")
		a := decode[api.Activity](x.t, answer)
		if a.Traffic == nil || len(a.Traffic.Tables) == 0 || a.Binlog == nil || a.Stream == nil ||
			a.Consumers == nil || len(a.Consumers.List) < 2 || a.Consumers.List[1].Loss == nil || len(a.Changes) == 0 {
			return errors.New(string(answer))
		}
		return nil
	})
}

// moves leaves the environment disconnected.
func (x tour) moves() {
	x.call(409, `PUT /v1/position {"to": "latest"}`)
	x.call(409, setDefinition)
	x.call(200, `POST /v1/disconnect {"reason": "a test", "for": "1h", "by": "me"}`)
	x.call(409, `POST /v1/disconnect {"for": "1m"}`)
	x.call(200, `POST /v1/connect {"by": "me"}`)
	x.call(200, `POST /v1/disconnect {"for": "1h", "replace": true, "reason": "first"}`)
	x.call(200, "POST /v1/disconnect")
	x.call(200, `PUT /v1/position {"to": "earliest", "dry_run": true}`)
	x.call(200, `PUT /v1/position {"to": "latest", "by": "me"}`)
}

// definitions needs a disconnected environment.
func (x tour) definitions(env *rig.Env, settings rig.Settings) {
	x.call(200, getDefinition)
	x.call(404, "GET /v1/schema/admin/unknown")
	x.call(200, setDefinition)

	source := rig.NewProxy(x.t, shared.mysql.Addr)
	source.Refuse()
	x.replica = env.Start(x.t, "cut-off", settings, rig.Settings{"source.url": rig.SourceURL(source.Addr)})
	defer x.replica.Stop(x.t)
	x.replica.AwaitStatus(x.t, "know the position", func(s api.Status) bool { return s.Position != "" && s.Disconnect != nil })
	x.call(503, getDefinition)
	x.call(503, setDefinition)
}

// fillQueue asks for snapshots until one is refused, then makes room for two. It returns those left.
func (x tour) fillQueue() (ids []string) {
	for range 10 {
		ids = append(ids, decode[api.Snapshot](x.t, x.call(200, addSnapshot)).ID)
	}
	x.call(409, addSnapshot)
	x.call(200, "DELETE /v1/snapshots/"+ids[0])
	x.call(200, "DELETE /v1/snapshots/"+ids[1])
	return ids[2:]
}

// orders returns what etcd has of them.
func (x tour) orders() string {
	stored, err := shared.etcd.Client(x.t).Get(x.t.Context(), "/binlogd/envs/admin/control")
	check(x.t, err)
	return fmt.Sprint(stored.Kvs)
}

// unconfirmed gives every order while the leader is frozen. They overlap, since
// each waits long, but the move and the definition must be stored before the connect forbids them.
func (x tour) unconfirmed(snapshot string) {
	answers := []func(){x.begin(504, `PUT /v1/position {"to": "latest", "by": "the late mover"}`)}
	var stored string
	rig.Eventually(x.t, "the move to be stored", func() error {
		stored = x.orders()
		if !strings.Contains(stored, "the late mover") {
			return errors.New("it is not in etcd")
		}
		return nil
	})
	answers = append(answers, x.begin(504, setDefinition))
	rig.Eventually(x.t, "the definition to be ordered", func() error {
		if now := x.orders(); now == stored {
			return errors.New("the orders are the same")
		}
		return nil
	})
	answers = append(answers, x.begin(504, "POST /v1/connect"))
	x.replica.AwaitStatus(x.t, "show the connect", func(s api.Status) bool { return s.Disconnect == nil })
	for _, line := range []string{"POST /v1/disconnect", "POST /v1/switchover", addSnapshot, "DELETE /v1/snapshots/" + snapshot} {
		answers = append(answers, x.begin(504, line))
	}
	x.call(200, "GET /v1/activity")
	for _, await := range answers {
		await()
	}
}
