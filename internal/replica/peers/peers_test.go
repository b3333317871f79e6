package peers_test

import (
	"errors"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/publish/progress"
	"github.com/binlogd/binlogd/internal/replica/peers"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

type member struct{ report peers.Report }

func (m member) Report() peers.Report      { return m.report }
func (m member) OwnActivity() api.Activity { return api.Activity{} }

// A standby asks many times a second, so what it usually asks for must not grow with the GTID set.
func TestABriefReportLeavesOutThePosition(t *testing.T) {
	server := rig.NATS(t)
	cfg := config.Config{Env: "e", NATS: config.NATS{URL: config.Secret(server.URL()), Timeout: time.Minute}}
	_, err := server.JetStream(t).CreateStream(t.Context(), jetstream.StreamConfig{Name: "BINLOG_e", Subjects: []string{"binlog.e.>"}})
	if err != nil {
		t.Fatal(err)
	}
	conn := peers.New(cfg)
	if err := conn.Connect(); err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	leader := member{peers.Report{Reading: progress.Reading{Position: &position.Position{}, Lag: time.Second}}}
	if err := conn.Listen("m", leader); err != nil {
		t.Fatal(err)
	}

	if _, err := conn.AskReport(t.Context(), "m", true, time.Minute); !errors.Is(err, peers.ErrNotAsked) {
		t.Errorf("before the stream was checked, a question gave %v", err)
	}
	for _, brief := range []bool{true, false} {
		var got peers.Report
		rig.Eventually(t, "an answer", func() (err error) {
			conn.CheckStream(t.Context(), "m")
			got, err = conn.AskReport(t.Context(), "m", brief, time.Minute)
			return err
		})
		if got.Brief != brief || (got.Reading.Position == nil) != brief || got.Reading.Lag != time.Second {
			t.Errorf("with brief %v, the report is %+v", brief, got)
		}
	}
}
