package cli

import (
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/config"
)

const timeForms = "A time is 2026-12-25T22:00:00Z, '2026-12-25 22:00', 'yesterday 22:00', " +
	"22:00 (the last time that it was so) or '90m ago'.\n" +
	"Without a zone it is in this host's."

// parseTime reads the timeForms. A date alone is not among them: 2026-12-25 is also a MariaDB GTID.
func parseTime(text string, now time.Time) (time.Time, bool) {
	text = strings.Join(strings.Fields(strings.ToUpper(text)), " ")
	if age, ok := strings.CutSuffix(text, " AGO"); ok {
		d, err := config.ParseDuration(strings.ToLower(age))
		return now.Add(-d), err == nil
	}
	clock, yesterday := strings.CutPrefix(text, "YESTERDAY ")
	for _, layout := range []string{"15:04", "15:04:05"} {
		for _, date := range []string{"2006-01-02T", "2006-01-02 "} {
			for _, zone := range []string{"", "Z07:00", " Z07:00"} {
				if at, err := time.ParseInLocation(date+layout+zone, text, now.Location()); err == nil {
					return at, true
				}
			}
		}
		if c, err := time.Parse(layout, clock); err == nil {
			at := time.Date(now.Year(), now.Month(), now.Day(), c.Hour(), c.Minute(), c.Second(), c.Nanosecond(), now.Location())
			if yesterday || at.After(now) {
				at = at.AddDate(0, 0, -1)
			}
			return at, true
		}
	}
	return time.Time{}, false
}
