//go:build upgrade

package upgrade

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

func TestTheReleaseHaltsOnWhatIsLeftOfAnOrderToSkipAll(t *testing.T) {
	t.Parallel()
	env, mysql, nats := newEnv(t)
	mysql.Exec(t, "CREATE DATABASE shop", "CREATE TABLE shop.a (id INT PRIMARY KEY DEFAULT 0, n INT)")
	env.Settings["nats.partitions"] = "2"
	replica := present.start(t, env, "new")
	replica.Await(t, api.Streaming)
	mysql.Exec(t, "USE shop", "SET binlog_format = STATEMENT", "INSERT a VALUES (-1, 0)", "INSERT a VALUES (-2, 0)",
		"SET binlog_format = ROW", "INSERT a VALUES (1, 0)", "SET binlog_row_image = MINIMAL", "INSERT a (n) VALUES (0)",
		"SET binlog_format = STATEMENT", "INSERT a VALUES (-3, 0)", "SET binlog_format = ROW", "INSERT a VALUES (2, 0)")
	awaitHalt := func(cause string) (transaction string) {
		status := replica.AwaitStatus(t, "halt", func(s api.Status) bool { return s.State == api.Halted && strings.Contains(s.Error, cause) })
		return regexp.MustCompile("position skip ([^`]+)`").FindStringSubmatch(status.Error)[1]
	}
	move := func(body string) {
		if code, answer := replica.Request(t, http.MethodPut, "/v1/position", body); code != http.StatusOK {
			t.Fatalf("%s was answered with %d %s", body, code, answer)
		}
	}
	awaitHalt("as a statement")
	move(`{"all": true}`)
	awaitHalt("without all of its key")
	replica.Stop(t)

	replica = released.start(t, env, "old")
	move(`{"skip": "` + awaitHalt("without all of its key") + `"}`)
	move(`{"skip": "` + awaitHalt("as a statement") + `"}`)
	var got []string
	for _, m := range rig.NewStream(t, nats.Conn(t), env.Name).Read(t, 2) {
		got = append(got, string(m.Key))
	}
	if want := []string{`{"id":1}`, `{"id":2}`}; !slices.Equal(got, want) {
		t.Errorf("the events have the keys %q, want %q", got, want)
	}
}
