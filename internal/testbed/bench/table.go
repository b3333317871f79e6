package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
)

// table is a suite's result.
type table struct {
	caption string
	header  []string
	rows    [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// String gives aligned Markdown, which reads well in a terminal and can go into the docs.
func (t table) String() string {
	widths, rule := make([]int, len(t.header)), make([]string, len(t.header))
	for i := range widths {
		for _, row := range append([][]string{t.header}, t.rows...) {
			widths[i] = max(widths[i], utf8.RuneCountInString(row[i]))
		}
		rule[i] = strings.Repeat("-", widths[i])
	}
	var b strings.Builder
	b.WriteString(t.caption + "\n\n")
	for _, row := range append([][]string{t.header, rule}, t.rows...) {
		for i, cell := range row {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
	}
	return b.String()
}

func median[N ~int64 | ~float64](values []N) N {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func milliseconds(d time.Duration) string {
	return fmt.Sprintf("%d ms", d.Round(time.Millisecond).Milliseconds())
}

func microseconds(d time.Duration) string { return fmt.Sprintf("%.1f", float64(d)/1e3) }

// perSecond rounds to hundreds, since runs differ by more than that.
func perSecond(rate float64) string { return humanize.Comma(int64(math.Round(rate/100)) * 100) }

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }

// times formats a ratio. It keeps two decimals, so that one just under a round number is not rounded up to it.
func times(ratio float64) string { return fmt.Sprintf("%.2f", ratio) }

func megabytes(n int64) string { return fmt.Sprintf("%.0f MB", float64(n)/1e6) }
