package handler

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// The transaction that is dated an hour ahead keeps the clock ahead of the source's time for the rest of the test.
// So in each later case, commit times alone would have new changes taken for repeats.
func TestTheExampleTellsNewChangesFromRepeats(t *testing.T) {
	s := newShop(t)
	example := s.launch("example")
	s.await("exist", rig.IsCaughtUp)
	s.write(0)
	beforeOddTimes := time.Now()

	t.Log("commit times go back")
	s.write(1)
	s.commitAt(time.Now().Add(-time.Hour), "UPDATE shop.orders SET total = total + 1")
	s.commitAt(time.Now().Add(time.Hour), "UPDATE shop.orders SET total = total + 2")
	s.write(2)
	s.agree()

	t.Log("the position is set to an earlier time")
	s.replay(beforeOddTimes)
	s.write(3)
	s.agree()

	t.Log("the stream is made anew, and repeats what followed etcd's copy")
	restoreCheckpoint := s.keepCheckpoint()
	s.write(4)
	s.agree()
	s.replica.Stop(t)
	restoreCheckpoint()
	check(t, s.js.DeleteStream(t.Context(), stream))
	s.replica.Start(t)
	s.write(5)
	s.agree()

	t.Log("the stream is made anew while the consumer is behind, and the lost changes are replayed")
	example.Stop(t)
	s.loseChanges(6)
	example = s.launch("behind")
	s.awaitRefusal(example)
	example.Stop(t)
	since := s.replay(beforeOddTimes)
	check(t, s.js.DeleteConsumer(t.Context(), stream, durable))
	example = s.launch("at the replay", "-since", since.Format(time.RFC3339Nano))
	s.agree()

	t.Log("the source uses its GTIDs again")
	s.replica.Post(t, "/v1/disconnect", "")
	if s.mysql.MySQLAtLeast(8, 2) {
		s.mysql.Exec(t, "RESET BINARY LOGS AND GTIDS")
	} else {
		s.mysql.Exec(t, "RESET MASTER")
	}
	s.setPosition("latest")
	s.write(8)
	s.replica.Post(t, "/v1/connect", "")
	s.agree()

	t.Log("the stream is made anew with no repeat and no loss, and the operator says so")
	s.replica.Stop(t)
	check(t, s.js.DeleteStream(t.Context(), stream))
	s.replica.Start(t)
	s.write(9)
	s.awaitRefusal(example)
	example.Stop(t)
	s.launch("accepting", "-accept-gap")
	s.agree()
}

// commitAt runs a statement whose transaction is logged with another time than the present.
func (s *shop) commitAt(at time.Time, statement string) {
	set := fmt.Sprintf("SET original_commit_timestamp = %d", at.UnixMicro())
	if !s.mysql.MySQLAtLeast(8) {
		set = fmt.Sprintf("SET timestamp = %d", at.Unix())
	}
	s.mysql.Exec(s.T, set, statement)
}

func (s *shop) setPosition(to string) api.Moved {
	s.Helper()
	code, body := s.replica.Request(s.T, http.MethodPut, "/v1/position", fmt.Sprintf(`{"to": %q}`, to))
	if code != http.StatusOK {
		s.Fatalf("position set %s: %d %s", to, code, body)
	}
	var moved api.Moved
	check(s.T, json.Unmarshal(body, &moved))
	return moved
}

// replay has the changes since a time published again. It returns when the replay began.
func (s *shop) replay(from time.Time) time.Time {
	s.Helper()
	s.replica.Post(s.T, "/v1/disconnect", "")
	began := time.Now()
	if moved := s.setPosition(from.Format(time.RFC3339Nano)); moved.Replayed.Count == 0 {
		s.Fatalf("nothing is replayed: %+v", moved)
	}
	s.replica.Post(s.T, "/v1/connect", "")
	return began
}

// keepCheckpoint returns a function that takes etcd's copy of the position back to the present one.
// A crash leaves such a copy, which is some seconds old.
func (s *shop) keepCheckpoint() (restore func()) {
	const key = "/binlogd/envs/prod/checkpoint"
	client := s.etcd.Client(s.T)
	kept, err := client.Get(s.Context(), key)
	check(s.T, err)
	return func() {
		_, err := client.Put(s.Context(), key, string(kept.Kvs[0].Value))
		check(s.T, err)
	}
}

// loseChanges writes a round that goes with the stream, and the next round into the new stream.
func (s *shop) loseChanges(round int) {
	s.write(round)
	written := s.mysql.GTIDs(s.T)
	s.replica.AwaitStatus(s.T, "to publish the round", func(status api.Status) bool { return status.Position == written })
	s.replica.Stop(s.T)
	check(s.T, s.js.DeleteStream(s.Context(), stream))
	s.replica.Start(s.T)
	s.write(round + 1)
}

// awaitRefusal waits for the example to say that changes may be missing.
func (s *shop) awaitRefusal(example *rig.Process) {
	s.Helper()
	rig.Eventually(s.T, "the example to refuse the new stream", func() error {
		if !strings.Contains(example.Log(s.T), "some may be missing") {
			return errors.New("it has not")
		}
		return nil
	})
}
