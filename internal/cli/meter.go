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

// progressMeter shows progress as a bar on a terminal. Elsewhere it shows a snapshot's in lines.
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
	text := fmt.Sprintf("%d rows  %s", s.Rows, escape(m.outlook(s, env)))
	var bar string
	if s.HasEstimate() {
		// The estimate is rough, so only the end counts as all.
		share := min(float64(s.Rows)/float64(s.RowsEstimate), 0.99)
		text = fmt.Sprintf("%2.0f%%  %s", 100*share, text)
		bar = formatBar(share)
	}
	if m.width > 0 {
		m.draw(bar + text)
	} else if now.Sub(m.printed) >= lineEvery {
		m.printed = now
		_, _ = fmt.Fprintf(m.out, "snapshot %s: %s\n", escape(s.ID), text)
	}
}

// showSearch writes nothing but to a terminal.
func (m *progressMeter) showSearch(p api.SearchProgress) {
	if m.width == 0 {
		return
	}
	share := float64(p.Read) / float64(max(p.Total, 1))
	text := fmt.Sprintf("%2.0f%%  %d of %d messages", 100*share, p.Read, p.Total)
	if p.Pass > 1 {
		text += fmt.Sprintf("  pass %d, for earlier keys", p.Pass)
	}
	m.draw(formatBar(share) + text)
}

func formatBar(share float64) string {
	return fmt.Sprintf("[%-*s] ", barWidth, strings.Repeat("=", int(share*barWidth)))
}

func (m *progressMeter) draw(text string) {
	line := []rune(text)
	_, _ = io.WriteString(m.out, clearLine+string(line[:min(len(line), m.width-1)]))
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
