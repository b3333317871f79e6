package test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/packet"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// An authServer stands for a server's login plugin, since the servers at hand ship none of these. It asks
// for a method, and joins a client that answers with the password itself to a session on a real server.
type authServer struct {
	addr, method string
	tls          *tls.Config
	// answered is set once a client has sent anything for that method.
	answered atomic.Bool
}

func newAuthServer(t *testing.T, p pki, method string) *authServer {
	t.Helper()
	cert, err := tls.LoadX509KeyPair(p.server.CertFile, p.server.KeyFile)
	must(t, err)
	d := &authServer{addr: rig.Addr(t), method: method, tls: &tls.Config{Certificates: []tls.Certificate{cert}}}
	rig.Serve(t, d.addr, func(conn net.Conn) { d.serve(t.Context(), conn) })
	return d
}

func (d *authServer) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	guest, err := d.admit(ctx, conn)
	if err != nil {
		return
	}
	session, err := client.ConnectWithContext(ctx, shared.mysql.Addr, rig.User, rig.Password, "", rig.Patience,
		func(c *client.Conn) error { return c.SetCollation("utf8mb4_general_ci") })
	if err != nil {
		return
	}
	var wg sync.WaitGroup
	wg.Go(func() {
		_, _ = io.Copy(session.Conn.Conn, guest)
		_ = session.Conn.Conn.Close()
	})
	_, _ = io.Copy(guest, session.Conn.Conn)
	_ = conn.Close()
	wg.Wait()
}

// greeting is the real server's, so that both sessions agree on their capabilities. It offers TLS.
func greeting(ctx context.Context) ([]byte, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", shared.mysql.Addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	data, err := packet.NewConn(conn).ReadPacket()
	if err != nil {
		return nil, err
	}
	capabilities := bytes.IndexByte(data, 0) + 1 + 4 + 8 + 1 // after the version, the connection's id, the salt and a filler
	data[capabilities+1] |= byte(mysql.CLIENT_SSL >> 8)
	return data, nil
}

func (d *authServer) admit(ctx context.Context, conn net.Conn) (net.Conn, error) {
	hello, err := greeting(ctx)
	if err != nil {
		return nil, err
	}
	packets := packet.NewTLSConn(conn) // unbuffered, so that it leaves a TLS handshake unread
	send := func(data string) error { return packets.WritePacket(append(make([]byte, 4), data...)) }
	if err := send(string(hello)); err != nil {
		return nil, err
	}
	login, err := packets.ReadPacket()
	const tlsRequestSize = 32
	if len(login) == tlsRequestSize {
		conn = tls.Server(conn, d.tls)
		sequence := packets.Sequence
		packets = packet.NewTLSConn(conn)
		packets.Sequence = sequence
		_, err = packets.ReadPacket()
	}
	if err := errors.Join(err, send("\xfe"+d.method+"\x00")); err != nil {
		return nil, err
	}
	answer, err := packets.ReadPacket()
	if err != nil {
		return nil, err
	}
	d.answered.Store(true)
	if string(answer) != rig.Password+"\x00" {
		return nil, errors.New("that is not the password")
	}
	return conn, send("\x00\x00\x00\x02\x00\x00\x00")
}

func TestLoginMethods(t *testing.T) {
	t.Parallel()
	p := newPKI(t)
	f := shared.newFixture(t, "login").steady()
	secure := p.tls("source", rig.Certificate{})
	through := func(doormen ...*authServer) rig.Settings {
		var addrs []string
		for _, d := range doormen {
			addrs = append(addrs, d.addr)
		}
		return rig.Settings{"source.url": rig.SourceURL(addrs...)}
	}

	cleartext := newAuthServer(t, p, mysql.AUTH_CLEAR_PASSWORD)
	r := f.Start(t, "plain", through(cleartext))
	awaitHalt(t, r, "mysql_clear_password.*only over TLS.*source.tls")
	stopCleanly(t, r)
	runCheck(t, 1, through(cleartext)).expect(t, "fail source connection: .*mysql_clear_password.*only over TLS")
	if cleartext.answered.Load() {
		t.Error("the password was sent without TLS")
	}
	f.admitted(t, through(cleartext), secure)

	var doormen []*authServer
	var findings []string
	for _, method := range []string{"parsec", "dialog", "auth_gssapi_client", "authentication_ldap_sasl_client", "one_yet_to_come"} {
		doormen = append(doormen, newAuthServer(t, p, method))
		findings = append(findings, `fail source connection: .*login method "`+method+`".*cannot use; give binlogd an account`)
	}
	runCheck(t, 1, through(doormen...)).expect(t, findings...)
	runCheck(t, 1, through(doormen...), secure).expect(t, findings...)
	awaitHalt(t, f.Start(t, "parsec", through(doormen[0])), "PARSEC")

	token := "db.invalid:3306/?Action=connect&DBUser=binlogd&X-Amz-Expires=900&X-Amz-Signature=" + strings.Repeat("0", 64)
	runCheck(t, 1, through(cleartext), secure, rig.Settings{"source.password": token}).expect(t, "fail source connection: .*IAM.*expires")
}
