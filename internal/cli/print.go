package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf16"
)

// escape rewrites as JSON escapes the characters that would steer a terminal
// or reorder its text. Applied to compact JSON, it leaves the value the same.
func escape(text string) string {
	var b strings.Builder
	b.Grow(len(text))
	for _, r := range text {
		if r >= ' ' && r <= '~' || unicode.IsGraphic(r) {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}

// escapeLines keeps the line ends of text, such as a remedy in SQL, but indents
// after them so that no line can pass for one of the program's own.
func escapeLines(text, indent string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escape(line)
	}
	return strings.Join(lines, "\n"+indent)
}

// say writes a remark or an error to standard error.
func (p Program) say(format string, args ...any) {
	_, _ = fmt.Fprintln(p.Stderr, "binlogd:", escapeLines(fmt.Sprintf(format, args...), "  "))
}

// printJSON writes v on one line.
func printJSON[T any](w io.Writer, v T) error {
	var b strings.Builder
	encoder := json.NewEncoder(&b)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	_, err := fmt.Fprintln(w, escape(strings.TrimSuffix(b.String(), "\n")))
	return err
}
