package pipeline

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/sink"
)

var errNATSLost = fault.Unreachable(fault.NATS, errors.New("the connection to NATS was lost"))

// dialNATS makes a connection that never comes back once it is lost, and that breaks when ctx ends.
func dialNATS(ctx context.Context, c config.Config, role string, extra ...nats.Option) (*nats.Conn, error) {
	options := append([]nats.Option{
		nats.NoReconnect(), nats.SetCustomDialer(mortalDialer(ctx, c.NATS.Timeout)),
		nats.WriteBufferSize(256 << 10), nats.SkipSubjectValidation(), // names are encoded in subjects
	}, extra...)
	nc, err := dial.NATS(c.NATS, "binlogd "+c.Env+" "+c.Node+" "+role, options...)
	if dial.LoginRefused(err) {
		return nil, &fault.Error{Component: fault.NATS, Halt: true, Local: true, Err: err}
	}
	return nc, fault.Unreachable(fault.NATS, err)
}

// endsRun makes a lost connection or a missing permission the cause of a run's end.
func endsRun(cancel context.CancelCauseFunc) []nats.Option {
	return []nats.Option{
		nats.ClosedHandler(func(*nats.Conn) { cancel(errNATSLost) }),
		dial.OnDenied(func(err error) { cancel(&fault.Error{Component: fault.NATS, Halt: true, Local: true, Err: err}) }),
	}
}

type dialFunc func(network, address string) (net.Conn, error)

func (f dialFunc) Dial(network, address string) (net.Conn, error) { return f(network, address) }

func mortalDialer(ctx context.Context, timeout time.Duration) dialFunc {
	return func(network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
}

// natsError marks an error from the sink.
func natsError(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount): // which may be this replica's alone
		return &fault.Error{Component: fault.NATS, Halt: true, Local: true, Err: err}
	case errors.Is(err, sink.ErrUnfit), errors.Is(err, sink.ErrFull):
		return fault.Halt(fault.NATS, "%w", err)
	case errors.Is(err, sink.ErrFenced), errors.Is(err, sink.ErrChanged):
		return fault.In(fault.NATS, err)
	}
	return fault.Unreachable(fault.NATS, fmt.Errorf("NATS: %w", err))
}
