package cli

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
)

const (
	unruly  = "é\x1b[2J\r\t\x7f\u009b\u202e\U000e0041<"
	escaped = `é\u001b[2J\u000d\u0009\u007f\u009b\u202e\udb40\udc41<`
)

func TestJSONIsSafeForATerminalAndKeepsItsValue(t *testing.T) {
	var out strings.Builder
	if err := printJSON(&out, unruly); err != nil {
		t.Fatal(err)
	}
	var back string
	if err := json.Unmarshal([]byte(out.String()), &back); err != nil || back != unruly {
		t.Errorf("read back %q, %v", back, err)
	}
	if want := `"é\u001b[2J\r\t\u007f\u009b\u202e\udb40\udc41<"` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestFormatStatus(t *testing.T) {
	at := time.Date(2026, 12, 25, 16, 56, 49, 0, time.UTC)
	got := formatStatus(api.Status{
		Env: "prod", Node: "b", State: api.Standby, Leader: "a", ServerID: 7, Position: "p:1-23", LagSeconds: 90.0041,
		EnvState: api.Disconnected, Since: at, Error: "run:\nSET GLOBAL x", Warnings: []string{"doubt", "run:\nSET GLOBAL x"},
		Disconnect: &api.Disconnect{By: "ops", Reason: unruly, Since: at},
		Members: []api.Member{
			{Node: "a", State: api.Disconnected, Admin: "http://a:8470", Version: "v1", Settings: "9f2c41d0", Leader: true},
			{Node: "b\n", State: api.Standby, Admin: "http://b:8470", Version: "v1", Settings: "9f2c41d0"},
		},
	}, "http://b:8470")
	want := `env         prod
state       disconnected since 2026-12-25T16:56:49Z
disconnect  by ops since 2026-12-25T16:56:49Z, until connect
reason      ` + escaped + `
error       run:
            SET GLOBAL x
warning     doubt
leader      a
server id   7
position    p:1-23
lag         1m30.004s
asked       b (standby)

NODE     STATE                  ADMIN          VERSION  SETTINGS
a        disconnected (leader)  http://a:8470  v1       9f2c41d0
b\u000a  standby                http://b:8470  v1       9f2c41d0
`
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
