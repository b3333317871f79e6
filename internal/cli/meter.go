package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/rate"
)

// terminalWidth returns the columns of the terminal that w writes to, or zero if it is none.
func terminalWidth(w io.Writer) int {
	f, ok := w.(*os.File)
	if !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		return 0
	}
	if width, _, err := term.GetSize(int(f.Fd())); err == nil && width > 0 {
		return width
	}
	return 80
}

const (
	// lineEvery spaces the lines that are written in place of a bar.
	lineEvery = 2 * time.Second
	barWidth  = 20
	clearLine = "\r\x1b[K"
)

// progressMeter shows a snapshot's progress: as a bar on a terminal, and otherwise in lines.
type progressMeter struct {
	out     io.Writer
	width   int
	rows    rate.Window[uint64]
	printed time.Time
}

func newProgressMeter(out io.Writer) *progressMeter {
	return &progressMeter{out: out, width: terminalWidth(out)}
}

// show takes an empty env to mean that no replica answers.
func (m *progressMeter) show(s api.Snapshot, env api.State, now time.Time) {
	if s.State.Over() {
		return
	}
	s.Rows = max(s.Rows, m.rows.Latest()) // a replica that has just started knows only etcd's older copy
	m.rows.Add(now, s.Rows)
	// The estimate is rough, so only the end counts as all.
	share := min(float64(s.Rows)/float64(max(s.RowsEstimate, 1)), 0.99)
	text := fmt.Sprintf("%2.0f%%  %d rows  %s", 100*share, s.Rows, escape(m.outlook(s, env)))
	if m.width > 0 {
		filled := int(share * barWidth)
		line := []rune("[" + strings.Repeat("=", filled) + strings.Repeat(" ", barWidth-filled) + "] " + text)
		_, _ = io.WriteString(m.out, clearLine+string(line[:min(len(line), m.width-1)]))
	} else if now.Sub(m.printed) >= lineEvery {
		m.printed = now
		_, _ = fmt.Fprintf(m.out, "snapshot %s: %s\n", escape(s.ID), text)
	}
}

func (m *progressMeter) outlook(s api.Snapshot, env api.State) string {
	perSecond := m.rows.PerSecond(func(rows uint64) uint64 { return rows })
	switch {
	case env == "":
		return "waiting: no replica answers"
	case !env.Publishes():
		return "waiting: the environment is " + string(env)
	case s.Error != "":
		return "waiting: " + s.Error
	case perSecond == 0:
		return string(s.State)
	}
	text := fmt.Sprintf("%.0f rows/s", perSecond)
	if s.RowsEstimate > s.Rows {
		left := time.Duration(float64(s.RowsEstimate-s.Rows) / perSecond * float64(time.Second))
		text += "  " + max(left.Round(time.Second), time.Second).String() + " left"
	}
	return text
}

func (m *progressMeter) close() {
	if m.width > 0 {
		_, _ = io.WriteString(m.out, clearLine)
	}
}
