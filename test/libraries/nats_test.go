//go:build interop

package libraries

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/test/libraries/wire"
)

func TestAnInstanceOutlastsNATS(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		f := newFixture(t)
		f.expectTakeovers(shortAckWait)
		f.insert(t, "t", 1, 2)
		f.start(t, l, f.on(wire.Table, "t"))
		f.accept(t, "insert t 1=x")

		// Another instance could have the change by now, so the handler must not go on.
		running := f.hold(t, "insert t 2=x")
		f.nats.Stop(t)
		running.awaitCalledOff(t)
		f.nats.Start(t)
		f.accept(t, "insert t 2=x")
		f.awaitDone(t)

		f.nats.Stop(t)
		f.exec(t, "INSERT t VALUES (3, 'x')")
		f.nats.Start(t)
		f.accept(t, "insert t 3=x")
		f.awaitDone(t)
	})
}

func TestAnInstanceOutlastsTheNodeThatLeadsTheStream(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		const rows = 300
		name := newName()
		cluster := rig.NATSCluster(t, rig.NATSUsers(t, name, ""))
		f := prepareOn(t, name, cluster)
		f.Settings["nats.replicas"] = "3"
		f.config.NATS = strings.ReplaceAll(cluster.URL(), "nats://", "nats://consumer:x@")
		f.expectTakeovers(shortAckWait)
		f.publish(t)
		f.exec(t, fill("t", rows))
		f.stream.AwaitCount(t, rows)
		f.start(t, l, f.on(wire.Table, "t"))
		changes := inserted("t", rows)
		f.accept(t, changes[:rows/2]...)
		cluster.StreamLeader(t, event.StreamName(name)).Kill(t)
		f.accept(t, changes[rows/2:]...)
		f.exec(t, "INSERT t VALUES (0, 'x')")
		f.accept(t, "insert t 0=x")
		f.awaitDone(t)
	})
}

func TestOnALeafNodeWithNewAcks(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		name := newName()
		hub, leaf := rig.NATSLeaf(t, rig.NATSUsers(t, name, rig.HubDomain), rig.NATSNewAcks)
		defer leaf.RequireNoRefusal(t)
		f := prepareOn(t, name, hub)
		f.config.NATS, f.config.Domain = consumerURL(leaf), rig.HubDomain
		f.publish(t)
		f.requireLargeRows(t, l)
		if slowWarning.MatchString(f.instances[0].Log(t)) {
			t.Error("the library does not read ahead")
		}
	})
}

var slowWarning = regexp.MustCompile(`one (event|change) at a time`)

func TestWithoutThePermissionToResetChangesComeOneByOne(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		name := newName()
		users := regexp.MustCompile(`".*CONSUMER\.RESET.*"`).ReplaceAllString(rig.NATSUsers(t, name, ""), "")
		requireOneByOne(t, l, prepareOn(t, name, rig.NATS(t, users)))
	})
}

func TestOnOldNATSChangesComeOneByOne(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		name := newName()
		requireOneByOne(t, l, prepareOn(t, name, rig.OldNATS(t, rig.NATSUsers(t, name, ""))))
	})
}

func requireOneByOne(t *testing.T, l library, f *fixture) {
	const rows = 20
	f.publish(t)
	f.exec(t, fill("t", rows))
	f.stream.AwaitCount(t, rows)
	in := f.start(t, l, f.on(wire.Batch, "t"))
	for _, change := range inserted("t", rows) {
		f.accept(t, "batch: "+change)
	}
	f.awaitDone(t)
	if warnings := len(slowWarning.FindAllString(in.Log(t), -1)); warnings != 1 {
		t.Errorf("%d lines of the log say why it is slow, want 1", warnings)
	}

	f.config.Name = "transactions"
	f.awaitFailure(t, f.start(t, l, f.on(wire.Transaction, "t")), "reset")
}

// NATS sends no status after a pull whose max_bytes are used up exactly.
func TestAPullThatIsFilledToTheByteDoesNotStallTheReader(t *testing.T) {
	eachLibrary(t, func(t *testing.T, l library) {
		const chunkBytes, perChunk, rows = 2 << 20, 4, 6
		f := newFixture(t)
		f.replica.Stop(t)
		first := f.stored(t).CachedInfo().State.LastSeq + 1
		subject := event.Subject(f.Name, f.Name, "t", event.Insert)
		// The server counts the subject and the reply too, which has the reader's random name.
		reader := durableName + "~" + strings.Repeat("x", map[library]int{golang: 10, java: 16}[l])
		var want []string
		for i := range uint64(rows) {
			reply := fmt.Sprintf("$JS.ACK.%s.%s.1.%d.%d.%d.%d", event.StreamName(f.Name), reader, first+i, i+1, time.Now().UnixNano(), rows-i)
			body := fmt.Sprintf(`{"id":"1/t/%d","ts":"2027-01-01T00:00:00Z","after":{"id":%[1]d,"note":"x"}}`, i)
			padding := strings.Repeat(" ", chunkBytes/perChunk-len(subject)-len(reply)-len(body))
			_, err := f.js.Publish(t.Context(), subject, []byte(body+padding))
			check(t, err)
			want = append(want, fmt.Sprintf("insert t %d=x", i))
		}
		// A transaction is read to its end, however long the turn takes.
		_, err := f.js.Publish(t.Context(), event.Subject(f.Name, f.Name, "u", event.Truncate), []byte(`{"id":"1/u/1","commit":true}`))
		check(t, err)
		in := f.start(t, l, f.on(wire.Transaction, "t"))
		f.accept(t, "transaction: "+strings.Join(want, ", "))
		f.awaitDone(t)
		if log := in.Log(t); strings.Contains(log, "WARN") {
			t.Errorf("%s has logged:\n%s", in.Name, log)
		}
	})
}
