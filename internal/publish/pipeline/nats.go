package pipeline

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/publish/record"
	"github.com/binlogd/binlogd/internal/publish/writer"
	"github.com/binlogd/binlogd/sink"
)

var errNATSLost = fault.Unreachable(fault.NATS, errors.New("the connection to NATS was lost"))

// dialNATS makes a connection that breaks when ctx ends, and that never reconnects. Otherwise it could send a message twice.
func dialNATS(ctx context.Context, c config.Config, role string, extra ...nats.Option) (*nats.Conn, error) {
	options := append([]nats.Option{
		nats.NoReconnect(), nats.SetCustomDialer(contextDialer(ctx, c.NATS.Timeout)),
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

// requireKnownStream keeps a replica whose settings lead to another NATS from starting a stream that nobody reads.
func requireKnownStream(ctx context.Context, nc *nats.Conn, c config.Config, known *record.Checkpoint) error {
	info, err := sink.Inspect(ctx, nc, record.LogConfig(c))
	if err != nil {
		return writer.StreamError(ctx, err)
	}
	if info == nil || !info.Created.Equal(known.Stream) {
		return fault.Halt(fault.NATS, "NATS at %s lacks the stream that this environment has published to; "+
			"check nats.url, nats.domain and the login. A standby with other settings tries first", c.NATS.Hosts())
	}
	return nil
}

type dialFunc func(network, address string) (net.Conn, error)

func (f dialFunc) Dial(network, address string) (net.Conn, error) { return f(network, address) }

// contextDialer closes its connections when ctx ends, which interrupts a write that is blocked.
func contextDialer(ctx context.Context, timeout time.Duration) dialFunc {
	return func(network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
}
