package config

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/gtid"
)

var (
	envName    = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)
	bareNumber = regexp.MustCompile(`^\d+(\.\d+)?$`)
	days       = regexp.MustCompile(`^(\d{1,5})d(\d.*)?$`)
)

func parseEnv(text string) (string, error) {
	if !envName.MatchString(text) {
		return "", errors.New("must be 1 to 64 ASCII letters, digits, - or _")
	}
	return text, nil
}

func parseNode(text string) (string, error) {
	if len(text) > 255 || !printable(text) {
		return "", errors.New("must be printable text of at most 255 bytes")
	}
	return text, nil
}

// parseDomain takes what NATS does, which is one token of a subject.
func parseDomain(text string) (string, error) {
	if len(text) > 255 || !printable(text) || strings.ContainsAny(text, " .*>") {
		return "", errors.New("must be the name in the hub's jetstream { domain: … }, without spaces, dots, * or >")
	}
	return text, nil
}

func parsePrefix(text string) (string, error) {
	text = strings.Trim(text, "/")
	if text == "" || len(text) > 255 || !printable(text) {
		return "", errors.New("must be a path such as /binlogd, of at most 255 bytes")
	}
	return "/" + text, nil
}

func printable(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) })
}

func parseDir(text string) (string, error) {
	if info, err := os.Stat(text); err != nil || !info.IsDir() {
		return "", errors.New("must be a directory that exists")
	}
	return text, nil
}

func parsePassword(text string) (Secret, error) {
	if strings.ContainsAny(text, "\r\n") {
		return "", errors.New("has more than one line; give the password alone")
	}
	return Secret(text), nil
}

func parseToken(text string) (Secret, error) {
	text = strings.TrimSpace(text)
	if text == "" || len(text) > 4096 || !printable(text) {
		return "", errors.New("must be one line of printable text, of at most 4096 bytes")
	}
	return Secret(text), nil
}

func parseServerID(text string) (uint32, error) {
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || id == 0 {
		return 0, errors.New("must be a whole number from 1 to 4294967295; leave it out to have one allotted")
	}
	return uint32(id), nil
}

func parseReplicas(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 || n > 5 {
		return 0, errors.New("must be a whole number from 1 to 5")
	}
	return n, nil
}

func (d *draft) setStart(text string) error {
	switch word := strings.ToLower(text); word {
	case StartLatest, StartEarliest:
		d.Source.Start = word
	case "snapshot":
		d.Source.Start = StartLatest
		d.Snapshot.AtStart = true
	default:
		set, err := gtid.Parse(text)
		if err != nil || set.String() == "" {
			return errors.New("must be latest, earliest, snapshot or a GTID set such as 3e11fa47-71ca-11e1-9e33-c80aa9429562:1-23, " +
				"or a file and offset such as binlog.000042:1234")
		}
		d.Source.Start = set.String()
	}
	return nil
}

func parseRate(text string) (int, error) {
	if strings.EqualFold(text, "none") {
		return 0, nil
	}
	n, err := strconv.ParseUint(text, 10, 31)
	if err != nil {
		return 0, errors.New("must be a whole number of rows a second, such as 5000, or none")
	}
	return int(n), nil
}

func parsePatterns(text string) ([]string, error) {
	patterns := splitList(text)
	for _, pattern := range patterns {
		if _, err := ParsePattern(pattern); err != nil {
			return nil, err
		}
	}
	return patterns, nil
}

// ParsePattern returns the filter that includes one db.table pattern.
// Its error continues a sentence that starts with the name of the value.
func ParsePattern(text string) (filter.Filter, error) {
	f, err := filter.New([]string{text}, nil)
	switch {
	case err == nil:
		return f, nil
	case strings.ContainsAny(text, ":@"): // the filter's error would quote it
		return f, errors.New("looks like an address, where a db.table pattern belongs")
	}
	return f, fmt.Errorf("has a wrong %w", err)
}

// splitList cuts at commas and line ends outside backticks, and drops blanks.
func splitList(text string) []string {
	var items []string
	quoted, start := false, 0
	for i, r := range text {
		if r == '`' {
			quoted = !quoted
		} else if !quoted && (r == ',' || r == '\n') {
			items = append(items, strings.TrimSpace(text[start:i]))
			start = i + 1
		}
	}
	items = append(items, strings.TrimSpace(text[start:]))
	return slices.DeleteFunc(items, func(item string) bool { return item == "" })
}

func oneOf(words ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		text = strings.ToLower(text)
		if !slices.Contains(words, text) {
			return "", fmt.Errorf("must be %s", strings.Join(words, " or "))
		}
		return text, nil
	}
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "1":
		return true, nil
	case "false", "no", "off", "0":
		return false, nil
	}
	return false, errors.New("must be true or false")
}

func parseLevel(text string) (level slog.Level, err error) {
	if strings.EqualFold(text, "warning") {
		return slog.LevelWarn, nil
	}
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("must be debug, info, warn or error")
	}
	return level, nil
}

// ParseDuration reads a positive duration in Go's notation, with d for days.
// Its error continues a sentence that starts with the name of the value.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.Join(strings.Fields(text), "")
	if m := days.FindStringSubmatch(text); m != nil {
		n, _ := strconv.Atoi(m[1]) // five digits at most
		text = strconv.Itoa(24*n) + "h" + m[2]
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("must be a positive duration with a unit, such as 500ms, 5s, 30m, 72h or 7d")
	}
	return d, nil
}

// parseTimeout takes a bare number for seconds. The upper bound catches most
// of those that were meant as milliseconds.
func parseTimeout(text string) (time.Duration, error) {
	if bareNumber.MatchString(text) {
		text += "s"
	}
	d, err := ParseDuration(text)
	if err == nil && (d < 100*time.Millisecond || d > 5*time.Minute) {
		return 0, fmt.Errorf("is %v but must be from 100ms to 5m; a number without a unit counts seconds", d)
	}
	return d, err
}

func parseLeaseTTL(text string) (time.Duration, error) {
	d, err := parseTimeout(text)
	if err != nil || d < 2*time.Second || d%time.Second != 0 {
		return 0, errors.New("must be a whole number of seconds from 2s to 5m, such as 5s")
	}
	return d, nil
}

func unlimited(text string) bool {
	return slices.Contains([]string{"none", "unlimited", "0", "0s", "-1"}, strings.ToLower(text))
}

// parseMaxAge insists on a unit: 72 read as seconds would discard events.
func parseMaxAge(text string) (time.Duration, error) {
	if unlimited(text) {
		return 0, nil
	}
	d, err := ParseDuration(text)
	if err != nil || d < time.Second {
		return 0, errors.New("must be none, or at least 1s with a unit, such as 72h or 7d")
	}
	return d, nil
}

func parseMaxBytes(text string) (int64, error) {
	if unlimited(text) {
		return 0, nil
	}
	// ParseBytes drops commas, which would turn 1,5GB into 15GB.
	n, err := humanize.ParseBytes(text)
	if err != nil || strings.Contains(text, ",") || n < 1<<10 || n > math.MaxInt64 {
		return 0, errors.New("must be none, or a size of at least 1KiB without commas, such as 500MB or 1.5GiB")
	}
	return int64(n), nil
}
