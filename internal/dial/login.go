package dial

import (
	"context"
	"errors"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/binlogd/binlogd/internal/config"
)

// login gets an etcd token when a call first needs one, and keeps it until etcd
// rejects it. The client's own login blocks its creation while etcd is down,
// and has etcd run bcrypt for every renewal of a lease.
type login struct {
	user     string
	password config.Secret
	token    atomic.Pointer[string] // nil before a login; empty if etcd asks for none
}

// sign returns ctx with the token, and a function that discards that token.
func (l *login) sign(ctx context.Context, cc *grpc.ClientConn) (signed context.Context, discard func(), err error) {
	token := l.token.Load()
	if token == nil {
		request := &etcdserverpb.AuthenticateRequest{Name: l.user, Password: string(l.password)}
		resp, err := etcdserverpb.NewAuthClient(cc).Authenticate(ctx, request, grpc.WaitForReady(true))
		if err != nil && !errors.Is(rpctypes.Error(err), rpctypes.ErrAuthNotEnabled) {
			return nil, nil, err
		}
		token = new(resp.GetToken())
		l.token.Store(token)
	}
	if *token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, rpctypes.TokenFieldNameGRPC, *token)
	}
	return ctx, func() { l.token.CompareAndSwap(token, nil) }, nil
}

// stale reports whether etcd refused a call, without applying it, for want of a current token.
func stale(err error) bool {
	err = rpctypes.Error(err)
	return errors.Is(err, rpctypes.ErrInvalidAuthToken) || errors.Is(err, rpctypes.ErrAuthOldRevision) ||
		errors.Is(err, rpctypes.ErrUserEmpty)
}

// unary adds the token to a call. If the token is stale, it logs in again and repeats the call once.
func (l *login) unary(
	ctx context.Context, method string, req, reply any, cc *grpc.ClientConn, invoke grpc.UnaryInvoker, opts ...grpc.CallOption,
) error {
	if method == etcdserverpb.Auth_Authenticate_FullMethodName {
		return invoke(ctx, method, req, reply, cc, opts...)
	}
	for first := true; ; first = false {
		signed, discard, err := l.sign(ctx, cc)
		if err != nil {
			return err
		}
		err = invoke(signed, method, req, reply, cc, opts...)
		// An etcd restored from a backup does not reject a later token: it waits to reach that token's index.
		if stale(err) || status.Code(err) == codes.DeadlineExceeded {
			discard()
		}
		if !stale(err) || !first {
			return err
		}
	}
}

// stream adds the token to a streaming call. A stale token makes the call fail, since renewals and watches retry by themselves.
func (l *login) stream(
	ctx context.Context, desc *grpc.StreamDesc, cc *grpc.ClientConn, method string, open grpc.Streamer, opts ...grpc.CallOption,
) (grpc.ClientStream, error) {
	signed, discard, err := l.sign(ctx, cc)
	if err != nil {
		return nil, err
	}
	return open(signed, desc, cc, method, append(opts, grpc.OnFinish(func(err error) {
		if stale(err) {
			discard()
		}
	}))...)
}
