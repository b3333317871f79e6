// Package dial opens connections to etcd and NATS that notice a dead server
// quickly and recover quickly.
package dial

import (
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/nats-io/nats.go"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"

	"github.com/binlogd/binlogd/internal/config"
)

// Etcd returns a client without waiting for a connection. Its calls do wait
// for one, so each needs a deadline.
func Etcd(c config.Etcd) (*clientv3.Client, error) {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: c.Endpoints,
		Logger:    zap.NewNop(),
		// gRPC pings no more often than this, whatever it is asked.
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: max(c.Timeout, time.Second),
		DialOptions: []grpc.DialOption{grpc.WithConnectParams(grpc.ConnectParams{
			// The default grows to two minutes, which would prolong every outage.
			Backoff: backoff.Config{
				BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond,
			},
			MinConnectTimeout: max(c.Timeout, 2*time.Second),
		})},
	})
	if err != nil {
		return nil, fmt.Errorf("set up the etcd client: %w", err)
	}
	return client, nil
}

// NATS connects under the given client name. Once connected it reconnects for
// ever, and publishing fails in the meantime. The extra options override these.
func NATS(c config.NATS, name string, extra ...nats.Option) (*nats.Conn, error) {
	options := append([]nats.Option{
		nats.Name(name),
		nats.Timeout(c.Timeout),
		nats.PingInterval(time.Second),
		nats.MaxPingsOutstanding(3),
		// A write to a frozen server blocks with the connection's lock held.
		nats.FlusherTimeout(c.Timeout),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		// A buffer would replay messages whose sender has given up on them.
		nats.ReconnectBufSize(-1),
		// The default handler writes to standard error, past the log.
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}, extra...)

	conn, err := nats.Connect(string(c.URL), options...)
	if _, quotesURL := errors.AsType[*url.Error](err); quotesURL {
		return nil, errors.New("nats.url is not valid; write it as nats://host:4222")
	}
	if err != nil {
		return nil, fmt.Errorf("connect to NATS at %s: %w", c.Hosts(), err)
	}
	return conn, nil
}
