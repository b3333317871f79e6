package observe

import (
	"context"
	"fmt"
	"time"

	"github.com/binlogd/binlogd/internal/api"
)

// Activity describes what the environment has lately been doing.
func (o *Observer) Activity(ctx context.Context) api.Activity {
	s := o.State()
	if s.Leading() {
		return o.OwnActivity()
	}
	a := api.Activity{Unavailable: "this replica knows of no leader"}
	if id := s.leaderID(); id != "" {
		var err error
		a, err = o.Peers.AskActivity(ctx, id)
		if err != nil {
			a = api.Activity{Unavailable: fmt.Sprintf("no figures from the leader over NATS: %v", err)}
		}
	}
	a.At = time.Now().UTC()
	a.Changes = s.history.before(a.Changes)
	return a
}

// OwnActivity describes what this replica has lately been doing.
func (o *Observer) OwnActivity() api.Activity {
	return api.Activity{At: time.Now().UTC(), Traffic: o.meter.traffic(), Gauges: o.recentGauges(), Changes: o.State().history}
}
