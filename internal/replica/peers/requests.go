package peers

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/pkg/event"
)

// renewEvery is how often a subscription is made anew, since NATS does not take up one that it has refused when the permission is given.
const renewEvery = 30 * time.Second

// ServeBackfills answers consumers' requests until ctx ends. Each goes to one replica, which takes one at a time.
func (c *Conn) ServeBackfills(ctx context.Context, answer func(context.Context, event.BackfillRequest) event.BackfillReply) error {
	return c.serve(ctx, event.BackfillRequestSubject(c.config.Env), "replicas", func(msg *nats.Msg) {
		var request event.BackfillRequest
		reply := event.BackfillReply{Error: `the request must be JSON, such as {"for": "search", "tables": ["shop.*"]}`}
		if json.Unmarshal(msg.Data, &request) == nil {
			reply = answer(ctx, request)
		}
		data, _ := json.Marshal(reply) // strings always encode
		_ = msg.Respond(data)          // the sender asks again
	})
}

// serve handles a subject's requests one at a time, until ctx ends. Without a queue, every replica gets each.
func (c *Conn) serve(ctx context.Context, subject, queue string, handle func(*nats.Msg)) error {
	const waiting = 64 // NATS drops any beyond these, and their senders time out
	requests := make(chan *nats.Msg, waiting)
	sub, err := c.nats.ChanQueueSubscribe(subject, queue, requests)
	if err != nil {
		return err
	}
	defer func() { _ = sub.Unsubscribe() }()
	var renewal <-chan time.Time
	if queue != "" { // otherwise both subscriptions would get a request
		renewal = time.Tick(renewEvery)
	}
	for {
		select {
		case <-renewal:
			if renewed, err := c.nats.ChanQueueSubscribe(subject, queue, requests); err == nil {
				_ = sub.Drain() // it fails only if the connection is closed
				sub = renewed
			}
		case <-ctx.Done():
			return nil
		case msg := <-requests:
			handle(msg)
		}
	}
}
