package schemas

import (
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// consumers skips, rewinds and searches. It needs the rows of a snapshot in the stream.
func (x tour) consumers(env *rig.Env, settings rig.Settings) {
	const route = "POST /v1/consumers/mailer/"
	config := jetstream.ConsumerConfig{Durable: "mailer", FilterSubject: event.Subject("admin", "admin", "t", event.Read), MaxAckPending: 1}
	js := shared.nats.JetStream(x.t)
	mailer, err := js.CreateConsumer(x.t.Context(), event.StreamName("admin"), config)
	check(x.t, err)
	x.call(409, route+"skip/plan")
	for range 2 {
		msg, err := mailer.Next(jetstream.FetchMaxWait(rig.Patience))
		check(x.t, err)
		check(x.t, msg.Nak())
	}
	skip := route + fmt.Sprintf(`skip {"plan": %s, "by": "me"}`, x.call(200, route+"skip/plan"))
	x.call(200, skip)
	x.call(409, skip)
	planRewind := route + `rewind/plan {"sequence": 1}`
	rewind := route + fmt.Sprintf(`rewind {"plan": %s}`, x.call(200, planRewind))
	x.call(200, rewind)
	x.call(409, rewind)
	x.call(409, planRewind)

	const search = `POST /v1/search {"table": "admin.t", "key": ["1"]}`
	if result := decode[api.SearchResult](x.t, x.call(200, search)); !result.History.Found {
		x.t.Errorf("the row is not found: %+v", result.History)
	}
	x.call(200, `POST /v1/search {"table": "admin.unknown", "key": ["1"], "since": "2020-01-01T00:00:00Z"}`)
	x.call(400, `POST /v1/search {"table": "admin.t", "key": ["1", "2"]}`)

	check(x.t, js.DeleteConsumer(x.t.Context(), event.StreamName("admin"), "mailer"))
	moves := []string{route + "skip/plan", skip, planRewind, rewind}
	for _, line := range moves {
		x.call(404, line)
	}

	// This standby's NATS denies it the stream, and then is down.
	users := strings.ReplaceAll(rig.NATSUsers(x.t, "admin", ""), `"$JS.API.STREAM.INFO.BINLOG_admin"`, "")
	other := rig.NewProxy(x.t, rig.NATS(x.t, users).Nodes[0].Addr)
	x.replica = env.Start(x.t, "denied", settings, rig.Settings{"nats.url": "nats://binlogd:x@" + other.Addr})
	defer x.replica.Stop(x.t)
	x.replica.AwaitStatus(x.t, "see the leader", func(s api.Status) bool { return s.Leader != "" })
	if answer := string(x.call(409, search)); !strings.Contains(answer, "STREAM.INFO.BINLOG_admin") {
		x.t.Errorf("the refusal does not name the permission: %s", answer)
	}
	other.Refuse()
	for _, line := range append(moves, search) {
		x.call(503, line)
	}
}
