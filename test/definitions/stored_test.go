package definitions

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// outlive requires that definitions outlive an interruption, after which no replica may run. One definition has come from the
// catalogue, and one from DDL as well. By the time of the next start, both tables are gone.
func (f *fixture) outlive(t *testing.T, interrupt func()) {
	t.Helper()
	f.unlogged(t, "CREATE TABLE listed "+columns, "CREATE TABLE altered "+columns)
	f.start(t).exec(t, "ALTER TABLE altered CHANGE kind sort ENUM('b', 'a')")
	f.expect(t)
	interrupt()
	f.exec(t, "INSERT INTO listed "+values, "INSERT INTO altered "+values, "DROP TABLE listed, altered")
	f.start(t).expect(t, "listed "+image, `altered {"id":200,"sort":"b","word":"да"}`)
}

func TestDefinitionsOutliveAKilledLeader(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql)
	f.outlive(t, func() { f.crash(t) })
}

func TestDefinitionsOutliveAWipedEtcd(t *testing.T) {
	t.Parallel()
	f, own := newFixture(t, mysql), rig.Etcd(t)
	f.Settings["etcd.endpoints"] = strings.Join(own.Endpoints(), ",")
	f.outlive(t, func() {
		f.replica.Kill(t)
		own.Kill(t)
		own.Wipe(t)
		own.Start(t)
	})
}

func (f *fixture) jetStream(t *testing.T) jetstream.Stream {
	stream, err := nats.JetStream(t).Stream(t.Context(), event.StreamName(f.Name))
	check(t, err)
	return stream
}

func TestDefinitionsOutliveAPurgedStream(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql)
	f.outlive(t, func() {
		f.replica.Stop(t)
		check(t, f.jetStream(t).Purge(t.Context()))
	})
}

func TestDefinitionsOutliveTheStreamsRetention(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql)
	f.Settings["nats.stream.max_age"] = "3s"
	f.outlive(t, func() {
		f.replica.Stop(t)
		stream := f.jetStream(t)
		rig.Eventually(t, "the stream to expire", func() error {
			info, err := stream.Info(t.Context())
			if err == nil && info.State.Msgs > 0 {
				return fmt.Errorf("it holds %d messages", info.State.Msgs)
			}
			return err
		})
	})
}

// moveTo changes the position, after running statements that binlogd does not read.
func (f *fixture) moveTo(t *testing.T, position string, statements ...string) {
	t.Helper()
	f.command(t, "disconnect")
	f.replica.Await(t, api.Disconnected)
	f.exec(t, statements...)
	f.command(t, "position", "set", position, "--yes")
	f.command(t, "connect")
}

// nextSecond waits for a time that lies between what has been logged and what will be. Some servers log whole seconds.
func nextSecond(t *testing.T) string {
	next := time.Now().Truncate(time.Second).Add(time.Second)
	rig.Eventually(t, "the next second", func() error {
		if time.Until(next) > -10*time.Millisecond {
			return fmt.Errorf("it is before %v", next)
		}
		return nil
	})
	return next.Format(time.RFC3339)
}

func TestPositionSet(t *testing.T) {
	t.Parallel()
	f := newFixture(t, mysql, "CREATE TABLE t "+columns).start(t)
	want := []string{
		"t " + image, `t {"id":201,"sort":"a","word":"ж"}`, `t {"id":202,"sort":"b"}`,
		`t {"n":-1,"id":203,"sort":"a"}`, `t {"m":255,"id":204,"sort":"b"}`,
	}
	f.expect(t)
	first := mysql.Position(t)
	f.exec(t, "INSERT INTO t "+values, "ALTER TABLE t CHANGE kind sort ENUM('b', 'a')")
	second := nextSecond(t)
	f.exec(t, "INSERT INTO t VALUES (201, 'a', 'ж')", "ALTER TABLE t DROP word", "INSERT INTO t VALUES (202, 'b')")
	f.expect(t, want[:3]...)

	f.moveTo(t, first)
	f.expect(t, want[:3]...)
	f.moveTo(t, second)
	f.expect(t, want[1:3]...)

	f.moveTo(t, "latest", "ALTER TABLE t ADD n TINYINT FIRST", "INSERT INTO t VALUES (-1, 203, 'a')", "UPDATE t SET n = 0",
		"ALTER TABLE t CHANGE n m TINYINT UNSIGNED")
	f.exec(t, "INSERT INTO t VALUES (255, 204, 'b')")
	f.expect(t, want[4])

	// This replay passes through the DDL that was skipped.
	f.moveTo(t, first, "DROP TABLE t")
	f.expect(t, want...)
}
