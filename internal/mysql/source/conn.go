package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/fault"
	"github.com/binlogd/binlogd/internal/pulse"
)

// Conn is a connection to one server, with what that server said of itself when it was dialled.
type Conn struct {
	Server
	client  *client.Conn
	socket  *timeoutConn
	timeout time.Duration
	release func() bool
	// charsets names the character set of each collation, once ReaderConfig has asked.
	charsets map[uint64]string
}

// Dial connects and inspects the server. The connection breaks when ctx ends.
func Dial(ctx context.Context, cfg config.Source, addr string) (*Conn, error) {
	c := &Conn{Server: Server{Addr: addr}, timeout: cfg.Timeout, release: func() bool { return false }}
	if err := refuseToken(cfg); err != nil {
		return nil, err
	}
	guard := &cleartextGuard{watching: cfg.TLS == nil}
	beat := pulse.From(ctx)
	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		beat.BeginWait()
		defer beat.EndWait()
		socket, err := (&net.Dialer{Timeout: cfg.Timeout}).DialContext(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		c.release = context.AfterFunc(ctx, func() { _ = socket.Close() })
		c.socket = &timeoutConn{Conn: socket, timeout: cfg.Timeout, pulse: beat}
		guard.Conn = c.socket
		return guard, nil
	}
	secure := func(conn *client.Conn) error {
		if cfg.TLS != nil {
			tlsConfig, err := cfg.TLS.Client()
			if err != nil {
				return err
			}
			if tlsConfig.ServerName == "" {
				tlsConfig.ServerName, _, _ = net.SplitHostPort(addr)
			}
			conn.SetTLSConfig(tlsConfig)
		}
		// The library's default collation is unknown to MariaDB.
		return conn.SetCollation("utf8mb4_general_ci")
	}
	var err error
	c.client, err = client.ConnectWithDialer(ctx, "tcp", addr, cfg.User, string(cfg.Password), "", dial, secure)
	if err != nil {
		c.release()
		if guard.refused {
			return nil, cleartextError(addr)
		}
		return nil, loginError(addr, err)
	}
	guard.watching = false
	if err := c.inspect(); err != nil {
		c.Close()
		if code(err) == mysql.ER_MUST_CHANGE_PASSWORD { // MariaDB lets an expired password in, and refuses its queries
			return nil, loginError(addr, err)
		}
		return nil, err
	}
	return c, nil
}

// Codes that go-mysql has no names for.
const (
	codeInsecureTransport = 3159
	codeAccountLocked     = 3118
	codeAccountBlocked    = 3955 // after too many wrong passwords
	codeMariaDBBlocked    = 4150
	codeMariaDBLocked     = 4151
)

func loginError(addr string, err error) error {
	if method := unknownMethod(err); method != "" {
		return methodError(addr, method)
	}
	e := &fault.Error{Component: fault.Source, Local: true, Halt: true}
	switch code(err) {
	case mysql.ER_ACCESS_DENIED_ERROR, mysql.ER_HOST_NOT_PRIVILEGED, mysql.ER_MUST_CHANGE_PASSWORD_LOGIN, mysql.ER_MUST_CHANGE_PASSWORD,
		codeAccountLocked, codeAccountBlocked, codeMariaDBBlocked, codeMariaDBLocked:
		e.Err = fmt.Errorf("%s refused the login: %w; correct the user and password, or the account on the server. "+
			"In source.url a %% before two hex digits is an escape, so write it as %%25 or use source.password. "+
			"An account with REQUIRE SSL or X509 also needs source.tls", addr, cause(err))
	case mysql.ER_ACCESS_DENIED_NO_PASSWORD_ERROR, mysql.ER_NOT_SUPPORTED_AUTH_MODE, mysql.ER_PLUGIN_IS_NOT_LOADED:
		e.Err = fmt.Errorf("%s refused the login: %w; if the account's login method is auth_socket, unix_socket "+
			"or one that the server has not loaded, %s", addr, cause(err), methodRemedy)
	case codeInsecureTransport:
		e.Err = fmt.Errorf("%s accepts only TLS connections; set source.tls.enabled or source.tls.ca_file. "+
			"A certificate that MySQL has generated for itself cannot be verified, and takes source.tls.skip_verify", addr)
	default:
		remedy := cmp.Or(config.TLSRemedy("source", err), "check that MySQL runs there, and source.url")
		e.Halt, e.Err = false, fmt.Errorf("connect to source %s: %w; %s", addr, err, remedy)
	}
	return e
}

// code returns the server's number for err, or zero.
func code(err error) uint16 {
	if e, ok := errors.AsType[*mysql.MyError](err); ok {
		return e.Code
	}
	return 0
}

// cause strips the library's wrapping from a server's error.
func cause(err error) error {
	if e, ok := errors.AsType[*mysql.MyError](err); ok {
		return e
	}
	return err
}

// Close says goodbye, so that the server logs no aborted connection.
func (c *Conn) Close() {
	c.release()
	if c.client.Quit() != nil {
		_ = c.client.Close()
	}
}

// Query runs a statement and returns its rows as text. NULL is empty.
func (c *Conn) Query(sql string) ([][]string, error) {
	_, rows, err := c.query(sql)
	return rows, err
}

// show runs the first spelling of a SHOW statement that the server knows.
func (c *Conn) show(spelling, older string) ([]map[string]string, error) {
	rows, err := c.Named("SHOW " + spelling)
	if code(err) == mysql.ER_PARSE_ERROR {
		return c.Named("SHOW " + older)
	}
	return rows, err
}

// Named is Query with each row's values under their columns' names, in lower case and with "replica" for "slave".
func (c *Conn) Named(sql string) ([]map[string]string, error) {
	names, rows, err := c.query(sql)
	named := make([]map[string]string, len(rows))
	for i, row := range rows {
		named[i] = map[string]string{}
		for j, name := range names {
			named[i][strings.Replace(strings.ToLower(name), "slave", "replica", 1)] = row[j]
		}
	}
	return named, err
}

func (c *Conn) query(sql string) (names []string, rows [][]string, err error) {
	result, err := c.client.Execute(sql)
	if err != nil {
		return nil, nil, fault.Unreachable(fault.Source, fmt.Errorf("query %s: %w", c.Addr, err))
	}
	defer result.Close()
	if result.Resultset == nil {
		return nil, nil, nil
	}
	for _, field := range result.Fields {
		names = append(names, string(field.Name))
	}
	rows = make([][]string, result.RowNumber())
	for i := range rows {
		for j := range result.ColumnNumber() {
			value, err := result.GetString(i, j)
			if err != nil {
				return nil, nil, fmt.Errorf("query %s: %w", c.Addr, err)
			}
			rows[i] = append(rows[i], strings.Clone(value)) // the result's memory is reused
		}
	}
	return names, rows, nil
}

// timeoutConn fails a read or write that makes no progress, which is the
// only sign of a frozen server or a half-open connection.
type timeoutConn struct {
	net.Conn
	timeout time.Duration
	// grace is added to the timeout of reads while the server has reason to be silent.
	grace time.Duration
	pulse *pulse.Pulse
}

func (c *timeoutConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(c.timeout + c.grace)); err != nil {
		return 0, err
	}
	c.pulse.BeginWait()
	defer c.pulse.EndWait()
	return c.Conn.Read(p)
}

func (c *timeoutConn) Write(p []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(c.timeout)); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}
