package source

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestLookoutLogsInOnlyWithAReason(t *testing.T) {
	t.Parallel()
	server := rig.MySQL(t)
	_, port, _ := net.SplitHostPort(server.Addr)
	cfg := config.Source{Hosts: []string{"localhost:" + port}, User: rig.User, Password: rig.Password, Timeout: rig.Patience}
	l := NewLookout(cfg, time.Hour)
	defer l.Close()
	resolve := func(err error, ips ...netip.Addr) {
		l.lookUp = func(context.Context, string, string) ([]netip.Addr, error) { return ips, err }
	}
	here, elsewhere := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2")

	var id string
	var seen Server
	visit := func(after string, wantLogin bool) {
		t.Helper()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		err := l.Visit(ctx, func(_ int, conn *Conn) error {
			rows, err := conn.Query("SELECT CONNECTION_ID(), @@autocommit, @@wait_timeout")
			if err != nil {
				return err
			}
			if loggedIn := rows[0][0] != id; loggedIn != wantLogin || rows[0][1] != "1" || rows[0][2] != "120" {
				t.Errorf("after %s: logged in anew: %t; id, autocommit and wait_timeout are %v", after, loggedIn, rows[0])
			}
			id, seen = rows[0][0], conn.Server
			return nil
		})
		if err != nil {
			t.Fatalf("after %s: %v", after, err)
		}
	}

	server.Exec(t, "SET GLOBAL autocommit = 0, GLOBAL wait_timeout = 100")
	visit("the start", true)
	before := seen
	server.Exec(t, "CREATE DATABASE fresh", "SET GLOBAL read_only = ON")
	visit("changes on the server", false)
	if !seen.ReadOnly || before.Executed.Covers(seen.Executed) {
		t.Errorf("the kept connection sees read_only %t at %s, and saw %s before", seen.ReadOnly, seen.Executed, before.Executed)
	}
	server.Exec(t, "KILL "+id)
	visit("KILL", true)
	resolve(nil, elsewhere, here)
	visit("a second address in DNS", false)
	resolve(&net.DNSError{IsTimeout: true})
	visit("a failure of DNS", false)
	resolve(&net.DNSError{IsNotFound: true})
	visit("the removal of the name", true)
	resolve(nil, elsewhere)
	visit("a change of DNS", true)
	resolve(nil, here)
	l.renewAfter = 0
	visit("its time", true)
}
