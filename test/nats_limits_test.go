package test

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
	"github.com/binlogd/binlogd/sink"
)

// onAccount returns a fixture with a table big, on a server whose one account has these JetStream limits.
func onAccount(t *testing.T, limits string) *fixture {
	t.Helper()
	s := shared
	s.nats = rig.NATS(t, "accounts {A: {jetstream: {"+limits+"}, users: [{user: a, password: a}]}}", "no_auth_user: a")
	f := s.newFixture(t, "account").steady()
	f.Plain = true
	f.mysql.Exec(t, "CREATE TABLE "+f.db+".big (v LONGTEXT)")
	return f
}

func (f *fixture) insertBig(t *testing.T, size int) {
	t.Helper()
	f.mysql.Exec(t, fmt.Sprintf("INSERT %s.big VALUES (REPEAT('x', %d))", f.db, size))
}

// awaitNATSHalt requires the state that BinlogdHalted alerts on.
func awaitNATSHalt(t *testing.T, r *rig.Replica, pattern string) {
	t.Helper()
	r.AwaitStatus(t, "halt with "+pattern, func(s api.Status) bool {
		return s.State == api.Halted && regexp.MustCompile(pattern).MatchString(s.Error)
	})
	r.AwaitMetric(t, "binlogd_state", is(1), "state=halted")
}

func TestAccountThatRequiresMaxBytes(t *testing.T) {
	t.Parallel()
	f := onAccount(t, "max_bytes_required: true, max_file: 14MB, disk_max_stream_bytes: 10MB")
	r := f.Add(t, "a")
	for size, remedy := range map[string]string{
		"none": "set nats.stream.max_bytes$", "11MiB": "lower nats.stream.max_bytes", "9KiB": "raise its max_bytes.* 10240",
	} {
		r.Set(rig.Settings{"nats.stream.max_bytes": size})
		r.Start(t)
		awaitNATSHalt(t, r, remedy)
		expectProbeToFail(t, mergedSettings(f.Settings, rig.Settings{"nats.stream.max_bytes": size}), "nats.stream.max_bytes")
		r.Stop(t)
	}
	r.Set(rig.Settings{"nats.stream.max_bytes": "9MiB"})
	r.Start(t)
	r.Await(t, api.Streaming)
	f.insertBig(t, 3<<20)
	f.stream.AwaitCount(t, 1)

	// The bucket got 4 of the 5 MiB that were left.
	f.insertBig(t, 3<<19)
	awaitNATSHalt(t, r, "full.*raise max_bytes.*OBJ_")
	js := f.nats.JetStream(t)
	bucket, err := js.Stream(t.Context(), "OBJ_"+event.StreamName(f.Name))
	must(t, err)
	config := bucket.CachedInfo().Config
	config.MaxBytes = 5 << 20
	must(t, errorOf(js.UpdateStream(t.Context(), config)))
	retryOrder(t, r, "/v1/connect", "")
	f.stream.AwaitCount(t, 2)
}

func TestAccountOutOfStreamsAndStorage(t *testing.T) {
	t.Parallel()
	f := onAccount(t, "max_streams: 2, max_file: 3MB")
	js := f.nats.JetStream(t)
	must(t, errorOf(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "other"})))
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	f.insertBig(t, 2<<20)
	awaitNATSHalt(t, r, "raise the account's max_streams")
	must(t, js.DeleteStream(t.Context(), "other"))
	retryOrder(t, r, "/v1/connect", "")
	f.stream.AwaitCount(t, 1)
	f.insertBig(t, 2<<20)
	awaitNATSHalt(t, r, "full.*raise the account's storage limit")
}

func TestEventLargerThanTheStreamLeavesUnreadEvents(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "small").steady()
	f.Settings["nats.stream.max_bytes"], f.Plain = "256KiB", true
	f.mysql.Exec(t, "CREATE TABLE "+f.db+".big (v LONGTEXT)")
	r := f.Start(t, "a")
	r.Await(t, api.Streaming)
	published := 0
	insert := func(sizes ...int) {
		t.Helper()
		for _, size := range sizes {
			f.insertBig(t, size)
		}
		published += len(sizes)
		r.AwaitMetric(t, "binlogd_events_published_total", is(float64(published)))
		if n := f.stream.Count(t); n != published {
			t.Fatalf("the stream holds %d of %d events", n, published)
		}
	}
	insert(1, 2, 500_000, 250_000, 100_000, 100_000, 100_000, 3)

	// A limit that is lowered under a running leader counts too.
	config := f.handle(t).CachedInfo().Config
	config.MaxBytes = 24 << 10
	must(t, errorOf(f.nats.JetStream(t).UpdateStream(t.Context(), config)))
	rig.Eventually(t, "the run to end", func() error {
		if !strings.Contains(r.Log(t), sink.ErrChanged.Error()) {
			return errors.New("it goes on")
		}
		return nil
	})
	awaitWarning(t, r, "has max_bytes 24576")
	insert(30_000)
}

func TestEmptyFlagsLeaveTheFilesTokenAndMasks(t *testing.T) {
	t.Parallel()
	f := shared.newFixture(t, "flags").steady()
	f.mysql.Exec(t, "CREATE TABLE "+f.db+".big (v LONGTEXT)")
	file, addr := rig.WriteFile(t, "admin.token: secret\nshape.mask_columns: ['*.big.v']\n"), rig.Addr(t)
	run := invoke(t, f.Settings, "run", "--config", file, "--admin-listen", addr, "--admin-token", "", "--shape-mask-columns", "")
	run.await(run.stderr, "streaming")
	f.insertBig(t, 5)
	if after := string(f.stream.Read(t, 1)[0].After); after != `{"v":"***"}` {
		t.Errorf("the row is %s", after)
	}
	invoke(t, nil, "status", "--admin", addr).exit(1, "token")
	invoke(t, nil, "status", "--admin", addr, "--config", file, "--admin-token", "").exit(0, "")
	invoke(t, nil, "run", "--config", rig.WriteFile(t, "env: a\nlog:\n\tlevel: info\n")).exit(2, "line 3: YAML does not allow a tab")
}
