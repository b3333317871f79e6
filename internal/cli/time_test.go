package cli

import (
	"testing"
	"time"
)

func TestParseTime(t *testing.T) {
	now := time.Date(2026, 3, 1, 9, 30, 0, 0, time.FixedZone("", 3600))
	for text, want := range map[string]string{
		"2026-02-25T22:00:00.5Z":  "2026-02-25T22:00:00.5Z",
		"2026-02-25 22:00":        "2026-02-25T21:00:00Z",
		"2026-02-25 22:00 -07:00": "2026-02-26T05:00:00Z",
		"9:15":                    "2026-03-01T08:15:00Z",
		"22:00:30":                "2026-02-28T21:00:30Z",
		" Yesterday  08:00":       "2026-02-28T07:00:00Z",
		"90m ago":                 "2026-03-01T07:00:00Z",
		"2026-12-25":              "", // a MariaDB GTID
		"latest":                  "",
		"25:00":                   "",
		"yesterday":               "",
		"long ago":                "",
	} {
		got := ""
		if at, ok := parseTime(text, now); ok {
			got = at.UTC().Format(time.RFC3339Nano)
		}
		if got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}
