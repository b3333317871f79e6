package rig

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
)

func TestAuditComparesARealStreamWithARealTable(t *testing.T) {
	t.Parallel()
	mysql, js := MySQL(t), NATS(t).JetStream(t)
	for env, c := range map[string]struct {
		ticks   []int // the audit itself writes the third
		failure string
	}{
		"whole":     {[]int{1, 2, 3}, ""},
		"lost":      {[]int{1, 3}, "change 3 follows 1"},
		"repeated":  {[]int{1, 2, 2, 3}, "change 2 is repeated"},
		"reordered": {[]int{2, 1, 3}, "change 2 follows 0"},
	} {
		ledger := NewLedger(t, mysql, env)
		ledger.Insert(t, 2)
		config := jetstream.StreamConfig{Name: event.StreamName(env), Subjects: []string{event.Subjects(env), "own." + env}}
		_, err := js.CreateStream(t.Context(), config)
		must(t, "create a stream", err)
		for _, tick := range c.ticks {
			id := fmt.Sprint("u:", tick)
			data, err := json.Marshal(event.Event{
				ID: id, GTID: id, Op: event.Insert, DB: env, Table: LedgerTable, Commit: true,
				After: fmt.Appendf(nil, `{"id":%d,"tick":%[1]d,"note":"%s %[1]d"}`, tick, ledgerNote),
			})
			must(t, "encode an event", err)
			for _, subject := range []string{event.Subject(env, env, LedgerTable, event.Insert), "own." + env} {
				_, err = js.PublishMsg(t.Context(), &nats.Msg{Subject: subject, Data: data, Header: nats.Header{event.HeaderID: {id}}})
				must(t, "publish", err)
			}
		}
		err = Run(t.Context(), func(t T) { ledger.Audit(t, NewStream(t, js.Conn(), env)) })
		if (err == nil) != (c.failure == "") || !strings.Contains(fmt.Sprint(err), c.failure) {
			t.Errorf("%s: the audit gives %v", env, err)
		}
	}

	ledger := NewLedger(t, mysql, "busy")
	a, b := ledger.StartWriter(t, 0), ledger.StartWriter(t, 0)
	a.Advance(t, 20)
	b.Advance(t, 20)
	a.Stop()
	b.Stop()
	last := ledger.Insert(t, 6000)
	state, ticks := ledger.selectAll(t), map[int64]bool{}
	for _, row := range state.rows {
		ticks[row.Tick] = true
	}
	if state.tick != last || len(ticks) != len(state.rows) || len(ticks) <= 6000 {
		t.Errorf("after tick %d the clock says %d, and %d rows have %d ticks", last, state.tick, len(state.rows), len(ticks))
	}
}
