package dial

import (
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/binlogd/binlogd/internal/config"
)

// NATS connects under the given client name. Once connected it reconnects for
// ever, and publishing fails in the meantime. The extra options override these.
func NATS(c config.NATS, name string, extra ...nats.Option) (*nats.Conn, error) {
	options := append([]nats.Option{
		natsTLS(c.TLS),
		natsLogin(c),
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
	if err == nil {
		return conn, nil
	}
	if remedy := config.TLSRemedy("nats", err); remedy != "" {
		err = fmt.Errorf("%w; %s", err, remedy)
	} else if LoginRefused(err) {
		err = fmt.Errorf("%w; correct binlogd's NATS credentials", err)
	}
	return nil, fmt.Errorf("connect to NATS at %s: %w", c.Hosts(), err)
}

// LoginRefused reports whether NATS did not accept the credentials.
func LoginRefused(err error) bool {
	return errors.Is(err, nats.ErrAuthorization) || errors.Is(err, nats.ErrAuthExpired) ||
		errors.Is(err, nats.ErrAuthRevoked) || errors.Is(err, nats.ErrAccountAuthExpired)
}

// OnDenied reports each subject that the user lacks the permission for. NATS
// says so apart from the request, which would otherwise just time out.
func OnDenied(report func(error)) nats.Option {
	return nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
		// A stream that may not be switched to fast ingest still works.
		if errors.Is(err, nats.ErrPermissionViolation) && !strings.Contains(err.Error(), ".API.STREAM.UPDATE.") {
			report(fmt.Errorf("%w; allow the NATS user the subjects in docs/operate/security.md", err))
		}
	})
}

func natsTLS(files *config.TLS) nats.Option {
	return func(o *nats.Options) error {
		if files == nil {
			return nil
		}
		c, err := files.Client()
		if err != nil {
			return err
		}
		o.RootCAsCB = files.Roots
		return nats.Secure(c)(o)
	}
}

func natsLogin(c config.NATS) nats.Option {
	return func(o *nats.Options) error {
		o.User, o.Password = c.User, string(c.Password)
		o.Token = string(c.Token)
		if c.NKeyFile == "" && c.CredentialsFile == "" {
			return nil
		}
		id, err := c.Identity()
		if err != nil {
			return err
		}
		if c.NKeyFile != "" {
			return nats.Nkey(id.PublicKey, id.Key.Sign)(o)
		}
		// A JWT expires, so each reconnection reads the file again. The client asks for it before the signature.
		o.UserJWT = func() (_ string, err error) {
			id, err = c.Identity()
			return id.JWT, err
		}
		o.SignatureCB = func(nonce []byte) ([]byte, error) { return id.Key.Sign(nonce) }
		return nil
	}
}
