package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/api"
)

const (
	// activityQuestion is the body of a request for a member's activity. An empty one asks for its report.
	activityQuestion = "activity"
	activityTimeout  = 2 * time.Second
)

// Activity describes what the environment has lately been doing. It answers whatever is down.
func (w *Worker) Activity(ctx context.Context) api.Activity {
	s := w.board.read()
	a := api.Activity{Unavailable: "this replica knows of no leader"}
	if s.leading() {
		return w.ownActivity()
	}
	if s.view.Leader != "" {
		var err error
		a, err = s.peers.askActivity(ctx, s.view.Leader)
		if err != nil {
			a = api.Activity{Unavailable: fmt.Sprintf("no figures from the leader over NATS: %v", err)}
		}
	}
	a.At, a.Changes = time.Now().UTC(), s.history.before(a.Changes)
	return a
}

func (w *Worker) ownActivity() api.Activity {
	return api.Activity{At: time.Now().UTC(), Traffic: w.meter.traffic(), Gauges: w.Gauges(), Changes: w.board.read().history}
}

func (p *peers) answerActivity(msg *nats.Msg) {
	respond := func(a api.Activity) error {
		data, err := json.Marshal(a)
		if err != nil {
			return err
		}
		return msg.Respond(data)
	}
	if err := respond(p.ownActivity()); err != nil {
		// If this fails too, the standby reports its timeout.
		_ = respond(api.Activity{Unavailable: fmt.Sprintf("the leader could not send its figures: %v", err)})
	}
}

func (p *peers) askActivity(ctx context.Context, leader string) (api.Activity, error) {
	ctx, cancel := context.WithTimeout(ctx, activityTimeout)
	defer cancel()
	var a api.Activity
	data, err := p.request(ctx, leader, []byte(activityQuestion))
	if err != nil {
		return a, err
	}
	if json.Unmarshal(data, &a) != nil || a.Traffic == nil && a.Unavailable == "" {
		return a, errors.New("its answer is of another version")
	}
	return a, nil
}
