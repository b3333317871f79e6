package source

import (
	"errors"
	"fmt"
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

func TestAConnectionThatBreaksBeforeItsDumpIsNotLeftInTheList(t *testing.T) {
	server := rig.MySQL(t)
	conn, err := Dial(t.Context(), config.Source{User: rig.User, Password: rig.Password, Timeout: rig.Patience}, server.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.socket.Conn = dumpLoser{conn.socket.Conn}
	_, err = conn.Dump(Replica{ServerID: 777, Host: "broken"}, position.Position{Done: conn.Executed})
	if !strings.Contains(fmt.Sprint(err), "the request is lost") {
		t.Fatalf("the dump ends with %v", err)
	}
	rig.Eventually(t, "the server to list no replica", func() error {
		if listed := server.Rows(t, server.Worded("SHOW REPLICAS")); len(listed) > 0 {
			return fmt.Errorf("it lists %v", listed)
		}
		return nil
	})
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
