package handler

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/protocol"
	"github.com/binlogd/binlogd/pkg/event"
)

// probeAgainAfter is how long a refusal is believed, since a server can be upgraded and permissions reloaded.
const probeAgainAfter = 5 * time.Minute

// resetSupport is whether the durable can be reset. If not, a turn is one event long.
type resetSupport struct {
	works bool
	// obstacle says why not. certain is set if the server has said so, and has not just failed to answer.
	obstacle string
	certain  bool
	probedAt time.Time
	logged   bool
}

// doubt has the next probe ask the server again.
func (s *resetSupport) doubt() { s.certain = false }

// probe finds out, unless that is known. A request without permission gets no answer, so a turn must not be the first to try.
func (s *resetSupport) probe(ctx context.Context, d *durable) {
	if s.certain && (s.works || time.Since(s.probedAt) < probeAgainAfter) {
		return
	}
	s.obstacle, s.certain = findObstacle(ctx, d)
	s.works = s.obstacle == ""
	s.probedAt = time.Now()
	if !s.works && !s.logged && ctx.Err() == nil {
		d.cfg.Logger.Warn("handling one event at a time, which is slow, because " + s.obstacle)
	}
	s.logged = !s.works
}

func findObstacle(ctx context.Context, d *durable) (obstacle string, certain bool) {
	if obstacle := protocol.ResetObstacle(d.consumer.CachedInfo().Config); obstacle != "" {
		return obstacle, true
	}
	conn, subject := d.js.Conn(), protocol.APISubject(d.js, "RESET", event.StreamName(d.cfg.Env), d.cfg.Name)
	permission := "the NATS user may not publish to " + subject + "; give it the manual's CONSUMER permissions"
	ctx, cancel := context.WithTimeout(ctx, readerTimeout)
	defer cancel()
	answers, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err.Error(), false
	}
	defer func() { _ = answers.Unsubscribe() }()
	// The server refuses a body that is not JSON, and changes nothing. It reports a denial before it answers the flush.
	err = errors.Join(conn.PublishRequest(subject, answers.Subject, []byte("probe")), conn.FlushWithContext(ctx))
	if denied := conn.LastError(); err == nil && denied != nil && strings.Contains(denied.Error(), strconv.Quote(subject)) {
		// The connection's last error can be from before the permission was given.
		ctx, cancel = context.WithTimeout(ctx, yieldPause)
		defer cancel()
		obstacle, certain = permission, true
	} else {
		obstacle = "NATS does not answer; perhaps " + permission
	}
	if _, err := answers.NextMsgWithContext(ctx); err != nil {
		return obstacle, certain
	}
	return "", true
}
