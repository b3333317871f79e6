package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
)

func TestASearchHasABarOnlyOnATerminal(t *testing.T) {
	var terminal, file strings.Builder
	for _, m := range []*progressMeter{{out: &terminal, width: 70}, newProgressMeter(&file)} {
		m.showSearch(api.SearchProgress{Pass: 1, Read: 50, Total: 200})
		m.close()
	}
	if want := clearLine + "[=====               ] 25%  50 of 200 messages" + clearLine; terminal.String() != want || file.Len() > 0 {
		t.Errorf("a terminal got %q, and a file %q", &terminal, &file)
	}
}

func TestProgressMeter(t *testing.T) {
	var bar, lines strings.Builder
	meters := []*progressMeter{{out: &bar, width: 70}, newProgressMeter(&lines)}
	for _, c := range []struct {
		second    int64
		rows      uint64
		env       api.State
		problem   string
		bar, line string
	}{
		{0, 0, api.Streaming, "", "[                    ]  0%  0 rows  running", " 0%  0 rows  running"},
		{1, 100, api.Streaming, "", "[==                  ] 10%  100 rows  100 rows/s  9s left", ""},
		{2, 500, api.Streaming, "", "[==========          ] 50%  500 rows  250 rows/s  2s left", "50%  500 rows  250 rows/s  2s left"},
		{3, 200, api.Disconnected, "", "[==========          ] 50%  500 rows  waiting: the environment is dis", ""},
		{4, 500, "", "", "[==========          ] 50%  500 rows  waiting: no replica answers", "50%  500 rows  waiting: no replica answers"},
		{6, 500, api.Streaming, "a\x1b[2J", `[==========          ] 50%  500 rows  waiting: a\u001b[2J`, `50%  500 rows  waiting: a\u001b[2J`},
		{16, 1500, api.Streaming, "", "1500 rows  100 rows/s", "1500 rows  100 rows/s"},
	} {
		bar.Reset()
		lines.Reset()
		for _, m := range meters {
			m.show(api.Snapshot{ID: "s", State: api.Running, Rows: c.rows, RowsEstimate: 1000, Error: c.problem}, c.env, time.Unix(c.second, 0))
		}
		if c.line != "" {
			c.line = "snapshot s: " + c.line + "\n"
		}
		if bar.String() != clearLine+c.bar || lines.String() != c.line {
			t.Errorf("second %d:\n got %q and %q\nwant %q and %q", c.second, &bar, &lines, clearLine+c.bar, c.line)
		}
	}
}
