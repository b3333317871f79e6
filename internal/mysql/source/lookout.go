package source

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/gtid"
)

// Lookout inspects the source's addresses again and again, over connections that it keeps, since each login is a line
// in an audit log. It is not safe for concurrent use.
//
// A kept connection says nothing of where its address leads now, and has the global grants of its login. So it is
// replaced when it fails, when its host name no longer gives its IP address, and at a set age.
type Lookout struct {
	cfg        config.Source
	renewAfter time.Duration
	lookUp     func(ctx context.Context, network, host string) ([]netip.Addr, error)
	posts      []post // one for each of cfg.Hosts
}

type post struct {
	addr  string
	conn  *Conn // nil if there is none
	since time.Time
}

// NewLookout returns a Lookout that connects when it is first used, and keeps no connection past renewAfter.
func NewLookout(cfg config.Source, renewAfter time.Duration) *Lookout {
	l := &Lookout{cfg: cfg, renewAfter: renewAfter, lookUp: net.DefaultResolver.LookupNetIP}
	for _, addr := range cfg.Hosts {
		l.posts = append(l.posts, post{addr: addr})
	}
	return l
}

// Close ends the connections. A later use makes new ones.
func (l *Lookout) Close() {
	for i := range l.posts {
		l.posts[i].close()
	}
}

func (p *post) close() {
	if p.conn != nil {
		p.conn.Close()
		p.conn = nil
	}
}

// Survey is one [Lookout.Survey] over connections of its own.
func Survey(ctx context.Context, cfg config.Source, flavour gtid.Flavour) []Server {
	l := NewLookout(cfg, 0)
	defer l.Close()
	return l.Survey(ctx, flavour)
}

// Survey inspects the servers that answer at the source's addresses, in a flavour, or if that is zero in each one's own.
func (l *Lookout) Survey(ctx context.Context, flavour gtid.Flavour) []Server {
	servers := make([]Server, len(l.posts))
	_ = l.Visit(ctx, func(host int, conn *Conn) error { // one that fails is left out
		if flavour != 0 {
			if err := conn.Use(flavour); err != nil {
				return err
			}
		}
		servers[host] = conn.Server
		return nil
	})
	return slices.DeleteFunc(servers, func(s Server) bool { return s.Addr == "" })
}

// Visit calls ask for all hosts at once, with each one's index and a connection that has just been inspected.
// It returns the failures. A host that has failed gets a new connection the next time.
func (l *Lookout) Visit(ctx context.Context, ask func(host int, conn *Conn) error) error {
	errs := make([]error, len(l.posts))
	var wg sync.WaitGroup
	for i := range l.posts {
		wg.Go(func() {
			p := &l.posts[i]
			errs[i] = l.inspect(ctx, p)
			if errs[i] == nil {
				errs[i] = ask(i, p.conn)
			}
			if errs[i] != nil || !p.conn.release() { // the connection outlives ctx
				p.close()
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

// keptSession overrides two defaults of the server's. Without autocommit a query could leave a transaction open. The
// timeout spans the pauses between visits, and still rids the server of a frozen replica's connections.
const keptSession = "SET SESSION autocommit = 1, wait_timeout = 120"

// inspect leaves p with a connection that knows the server's present state, and breaks when ctx ends.
func (l *Lookout) inspect(ctx context.Context, p *post) error {
	if p.conn != nil && time.Since(p.since) < l.renewAfter && !l.nameMoved(ctx, p.conn) && p.conn.inspectAgain(ctx) == nil {
		return nil
	}
	p.close()
	p.since = time.Now()
	var err error
	p.conn, err = Dial(ctx, l.cfg, p.addr)
	if err != nil {
		return err
	}
	// A proxy may refuse it, which at worst costs logins.
	if _, err := p.conn.Query(keptSession); err != nil && code(err) == 0 {
		return err
	}
	return nil
}

func (c *Conn) inspectAgain(ctx context.Context) error {
	c.release = context.AfterFunc(ctx, func() { _ = c.socket.Close() })
	c.Server = Server{Addr: c.Addr}
	return c.inspect()
}

// nameMoved reports whether DNS says that conn's host is no longer where conn goes. A DNS that is down says nothing.
func (l *Lookout) nameMoved(ctx context.Context, conn *Conn) bool {
	host, _, _ := net.SplitHostPort(conn.Addr)
	if _, err := netip.ParseAddr(host); err == nil {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, l.cfg.Timeout)
	defer cancel()
	ips, err := l.lookUp(ctx, "ip", host)
	if err != nil {
		dns, ok := errors.AsType[*net.DNSError](err)
		return ok && dns.IsNotFound
	}
	peer := conn.socket.RemoteAddr().(*net.TCPAddr).IP
	return !slices.ContainsFunc(ips, func(ip netip.Addr) bool { return peer.Equal(ip.AsSlice()) })
}
