package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/consumers"
	"github.com/binlogd/binlogd/internal/dial"
)

const (
	// slotTimeout lets a request that was called off make room for the next.
	slotTimeout = 3 * time.Second
	// dialTimeout caps nats.timeout for each server, since no context ends a dial.
	dialTimeout = 5 * time.Second
)

// Dialer connects to NATS for one request, and calls denied for each subject that the login lacks.
// A run's connection is never shared, since a denial or a slow reader there would stop the stream.
type Dialer func(denied func(error)) (jetstream.JetStream, error)

// DialWith returns a Dialer that logs in as the replica does.
func DialWith(c config.NATS) Dialer {
	return func(denied func(error)) (jetstream.JetStream, error) {
		return consumers.Dial(c, "binlogd admin", dial.OnDenied(denied), nats.Timeout(min(c.Timeout, dialTimeout)))
	}
}

// slots bounds how many requests of one kind use NATS at once.
type slots struct {
	taken chan struct{}
	// busy is the refusal when none is free.
	busy string
}

func newSlots(n int, busy string) slots { return slots{taken: make(chan struct{}, n), busy: busy} }

// withStream calls f with a connection of its own. A missing permission ends f at once, and is its error.
func (h *handler) withStream(ctx context.Context, s slots, f func(context.Context, jetstream.JetStream) error) error {
	select {
	case s.taken <- struct{}{}:
		defer func() { <-s.taken }()
	case <-time.After(slotTimeout):
		return fmt.Errorf("%w: %s", api.ErrConflict, s.busy)
	case <-ctx.Done():
		return ctx.Err()
	}
	ctx, deny := context.WithCancelCause(ctx)
	defer deny(nil)
	js, err := h.Dial(func(err error) { deny(denial(err)) })
	if err != nil {
		return fmt.Errorf("%w: %w", api.ErrUnavailable, err)
	}
	defer js.Conn().Close()
	err = f(ctx, js)
	if cause := context.Cause(ctx); err != nil && errors.Is(cause, api.ErrConflict) {
		return cause
	}
	return err
}

var deniedSubject = regexp.MustCompile(`(?:Publish|Subscription) to "[^"]*"`)

func denial(err error) error {
	what := deniedSubject.FindString(err.Error())
	if what == "" {
		what = err.Error()
	}
	return fmt.Errorf("%w: this replica's NATS user lacks a permission (%s). Give it the optional subjects for the status page, "+
		"which docs/operate/security.md lists under BINLOGD, or use the command line with your own login", api.ErrConflict, what)
}

// orKind gives an error one of package api's kinds, unless it has one.
func orKind(err, kind error) error {
	isTimeout := errors.Is(err, context.DeadlineExceeded)
	if err == nil || !isTimeout && statusCode(err) != http.StatusInternalServerError {
		return err
	}
	return fmt.Errorf("%w: %w", kind, err)
}
