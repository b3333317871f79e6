package dial

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/binlogd/binlogd/internal/config"
)

// Etcd returns a client without waiting for a connection or a login. Its calls
// do wait for both, so each needs a deadline.
func Etcd(c config.Etcd) (*clientv3.Client, error) {
	explain := func(
		ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
	) error {
		return explainEtcd(c, invoke(ctx, method, req, reply, cc, opts...))
	}
	options := []grpc.DialOption{
		grpc.WithConnectParams(grpc.ConnectParams{
			// The default grows to two minutes, which would prolong every outage.
			Backoff: backoff.Config{
				BaseDelay: 50 * time.Millisecond, Multiplier: 1.6, Jitter: 0.2, MaxDelay: 500 * time.Millisecond,
			},
			MinConnectTimeout: max(c.Timeout, 2*time.Second),
		}),
		grpc.WithChainUnaryInterceptor(explain),
	}
	if c.TLS != nil {
		options = append(options, grpc.WithTransportCredentials(freshTLS{credentials.NewTLS(nil), c.TLS}))
	}
	if c.User != "" {
		l := &login{user: c.User, password: c.Password}
		options = append(options, grpc.WithChainUnaryInterceptor(l.unary), grpc.WithChainStreamInterceptor(l.stream))
	}
	client, err := clientv3.New(clientv3.Config{
		Endpoints: c.Endpoints,
		Logger:    zap.NewNop(),
		// gRPC pings no more often than this, whatever it is asked.
		DialKeepAliveTime:    10 * time.Second,
		DialKeepAliveTimeout: max(c.Timeout, time.Second),
		DialOptions:          options,
	})
	if err != nil {
		return nil, fmt.Errorf("set up the etcd client: %w", err)
	}
	return client, nil
}

// freshTLS reads the certificates anew for each connection.
type freshTLS struct {
	credentials.TransportCredentials
	files *config.TLS
}

func (f freshTLS) Clone() credentials.TransportCredentials { return f }

func (f freshTLS) ClientHandshake(ctx context.Context, authority string, conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	c, err := f.files.Client()
	if err != nil {
		return nil, nil, err
	}
	if c.ServerName != "" {
		authority = c.ServerName // gRPC verifies this, whatever the configuration says
	}
	return credentials.NewTLS(c).ClientHandshake(ctx, authority, conn)
}

// An etcdError replaces the text of an error. It has no gRPC status, which the
// client would reduce to a bare "deadline exceeded" or to etcd's own words.
type etcdError struct {
	text string
	kind error
}

func (e etcdError) Error() string { return e.text }

func (e etcdError) Unwrap() error { return e.kind }

// explainEtcd gives cause and remedy for a call that found no connection or was refused.
func explainEtcd(c config.Etcd, err error) error {
	if _, fromLogin := errors.AsType[etcdError](err); err == nil || fromLogin {
		return err
	}
	kind := rpctypes.Error(err)
	switch {
	case errors.Is(kind, rpctypes.ErrAuthFailed):
		return etcdError{kind.Error() + "; correct etcd.user and etcd.password", kind}
	case errors.Is(kind, rpctypes.ErrUserEmpty):
		return etcdError{kind.Error() + "; etcd wants a login, so set etcd.user and etcd.password", kind}
	case errors.Is(kind, rpctypes.ErrNoSpace):
		return etcdError{kind.Error() + "; etcd is over its quota and takes no writes: run etcdctl compact, defrag and alarm disarm, " +
			"or raise --quota-backend-bytes, and start etcd with --auto-compaction-retention=1h", kind}
	case errors.Is(kind, rpctypes.ErrPermissionDenied):
		return etcdError{fmt.Sprintf("%v; binlogd's user needs a role with readwrite on the prefix %s/", kind, c.Prefix), kind}
	}
	_, cause, unconnected := strings.Cut(status.Convert(err).Message(), "latest balancer error: ")
	if !unconnected {
		return err
	}
	if remedy := config.TLSRemedy("etcd", err); remedy != "" {
		cause += "; " + remedy
	} else if c.TLS == nil && strings.Contains(cause, "server preface") {
		cause += "; if etcd serves TLS there, set etcd.tls.enabled or etcd.tls.ca_file"
	}
	kind = context.DeadlineExceeded
	if status.Code(err) == codes.Canceled {
		kind = context.Canceled
	}
	return etcdError{cause, kind}
}
