package consumers

import (
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/dial"
	"github.com/binlogd/binlogd/internal/publish/streamspec"
)

// Dial connects to JetStream for one command or request that reads the stream or its consumers.
// The caller closes the connection.
func Dial(c config.NATS, name string, options ...nats.Option) (jetstream.JetStream, error) {
	conn, err := dial.NATS(c, name, append([]nats.Option{nats.NoCallbacksAfterClientClose()}, options...)...)
	if err != nil {
		return nil, err
	}
	js, err := streamspec.JetStream(conn, c.Domain, jetstream.WithDefaultTimeout(c.Timeout))
	if err != nil {
		conn.Close()
	}
	return js, err
}
