package source

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/position"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// dumpLoser breaks a connection just before it asks for a dump.
type dumpLoser struct{ net.Conn }

func (c dumpLoser) Write(packet []byte) (int, error) {
	const commandAt = 4
	if command := packet[commandAt]; command == mysql.COM_BINLOG_DUMP || command == mysql.COM_BINLOG_DUMP_GTID {
		return 0, errors.Join(errors.New("the request is lost"), c.Close())
	}
	return c.Conn.Write(packet)
}

// dialAdmin logs in with an account that may list the replicas.
func dialAdmin(t *testing.T, server *rig.MySQLServer) *Conn {
	t.Helper()
	if server.MariaDB {
		server.Unlogged(t, "GRANT REPLICATION MASTER ADMIN ON *.* TO "+rig.User)
	}
	conn, err := Dial(t.Context(), config.Source{User: rig.User, Password: rig.Password, Timeout: rig.Patience}, server.Addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func TestAConnectionThatBreaksBeforeItsDumpIsNotLeftInTheList(t *testing.T) {
	server := rig.MySQL(t)
	conn, observer := dialAdmin(t, server), dialAdmin(t, server)
	conn.socket.Conn = dumpLoser{conn.socket.Conn}
	_, err := conn.Dump(Replica{ServerID: 777, Host: "broken"}, position.Position{Done: conn.Executed})
	if !strings.Contains(fmt.Sprint(err), "the request is lost") {
		t.Fatalf("the dump ends with %v", err)
	}
	rig.Eventually(t, "the server to list no replica", func() error {
		listed, err := observer.Replicas()
		if err != nil {
			t.Fatal(err)
		}
		if len(listed) > 0 {
			return fmt.Errorf("it lists %v", listed)
		}
		return nil
	})
}

// For a replica that has set no UUID, or whose connection is being closed, an older MySQL sends a row that is one
// column short. The driver behind the rig's queries refuses such a row.
func TestAReplicaWithoutAUUIDIsListed(t *testing.T) {
	server := rig.MySQL(t)
	stranger, observer := dialAdmin(t, server), dialAdmin(t, server)
	stranger.Version = "8.0.20" // other programs register with any version
	if err := stranger.register(Replica{ServerID: 777, Host: "stranger"}); err != nil {
		t.Fatal(err)
	}
	listed, err := observer.Replicas()
	if err != nil || !maps.Equal(listed, map[uint32]string{777: "stranger"}) {
		t.Fatalf("the list is %v, with the error %v", listed, err)
	}
}

func TestWhichVersionsAreSafeToRegisterWith(t *testing.T) {
	for version, want := range map[string]bool{
		"5.7.44-log": false, "8.0.19": false, "8.0.20": true, "8.0.100-cloud": true, "8.4.2": true, "9.0": true, "": false,
	} {
		if got := (Server{Version: version}).safeToRegister(); got != want {
			t.Errorf("%q counts as safe: %t", version, got)
		}
	}
}
