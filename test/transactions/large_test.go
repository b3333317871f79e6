package transactions

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/pkg/event"
)

func TestLargeRows(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shared.mysql, "large")
	f.Settings["nats.stream.max_age"] = "7h"
	r := f.lead(t)

	t.Run("go through the object store", func(t *testing.T) {
		// Row 1 takes two of MySQL's packets. Row 2 is too large only with both images.
		f.exec(t, "INSERT m VALUES (1, REPEAT('0123456789', 1700000))", "INSERT t VALUES (2, REPEAT('ab', 300000))",
			"UPDATE t SET v = UPPER(v)")
		got := f.expect(t, "insert m 1!, insert t 2!, update t 2!")
		for i, stored := range []bool{true, false, true} {
			if m := got[i]; (m.Object != nil) != stored || (m.After == nil) != stored {
				t.Fatalf("%s has object %v and %d bytes of row", m.ID, m.Object, len(m.After))
			}
		}

		printed := json.NewDecoder(bytes.NewReader(f.command(t, "tail", "--all", "--json", "--count", "3")))
		for i, want := range []string{strings.Repeat("0123456789", 1700000), strings.Repeat("ab", 300000), strings.Repeat("AB", 300000)} {
			var e event.Event
			check(t, printed.Decode(&e))
			if e.ID != got[i].ID || !e.Commit || e.Object != nil || value(t, e.After) != want {
				t.Errorf("tail prints %s with %d bytes of row, want all of %s", e.ID, len(e.After), got[i].ID)
			}
		}

		bucket, err := shared.nats.JetStream(t).ObjectStore(t.Context(), got[0].Object.Bucket)
		check(t, err)
		status, err := bucket.Status(t.Context())
		check(t, err)
		if status.TTL() != 7*time.Hour {
			t.Errorf("objects expire after %v, and the stream's messages after 7h", status.TTL())
		}
	})

	t.Run("that would expire before their messages are warned of", func(t *testing.T) {
		js := shared.nats.JetStream(t)
		keep := func(name string, age time.Duration) {
			stream, err := js.Stream(t.Context(), name)
			check(t, err)
			config := stream.CachedInfo().Config
			config.MaxAge = age
			_, err = js.UpdateStream(t.Context(), config)
			check(t, err)
		}
		name := event.StreamName(f.Name)
		keep(name, 9*time.Hour)
		warning := awaitWarning(t, r, "set max_age of stream OBJ_"+name+" to 9h")
		keep("OBJ_"+name, 9*time.Hour)
		r.AwaitStatus(t, "drop the warning", func(s api.Status) bool { return !slices.Contains(s.Warnings, warning) })
	})

	t.Run("halt past the limit", func(t *testing.T) {
		// JSON takes six bytes for this character.
		f.exec(t, "INSERT m VALUES (77, REPEAT(CHAR(1), 43 << 20))", insert("t", 3))
		halt := r.Await(t, api.Halted).Error
		for _, want := range []string{f.Name + ".m", `{"id":77}`, "256 MiB"} {
			if !strings.Contains(halt, want) {
				t.Errorf("the halt does not say %s: %s", want, halt)
			}
		}
		if strings.Contains(r.Log(t), `:77}`) {
			t.Error("the log has the row's key")
		}
		advice := regexp.MustCompile("`binlogd (position skip [^`]+)`").FindStringSubmatch(halt)
		if advice == nil {
			t.Fatalf("the halt names no way on: %s", halt)
		}
		f.command(t, append(strings.Fields(advice[1]), "--yes")...)
		f.expect(t, "insert t 3!")
	})
}
