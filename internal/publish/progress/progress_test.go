package progress

import (
	"strconv"
	"testing"
	"time"
)

func TestLagGrowsUnlessJustConfirmed(t *testing.T) {
	at := time.Now()
	for _, c := range []struct {
		name        string
		reading     Reading
		after, want time.Duration
	}{
		{"never streamed", Reading{}, time.Hour, 0},
		{"idle", Reading{AsOf: at, At: at, Flowing: true}, time.Second, 0},
		{"busy", Reading{AsOf: at.Add(-time.Minute), At: at, Lag: time.Minute, Flowing: true}, time.Second, time.Minute},
		{"stuck", Reading{AsOf: at, At: at, Flowing: true}, 3 * time.Second, 3 * time.Second},
		{"disconnected", Reading{AsOf: at, At: at}, time.Second, time.Second},
	} {
		if got := c.reading.LagAt(at.Add(c.after)); got != c.want {
			t.Errorf("%s: lag is %s, want %s", c.name, got, c.want)
		}
	}
}

func TestSeriesAreCappedWithoutLosingCounts(t *testing.T) {
	var p Tracker
	for i := range maxSeries + 50 {
		p.Counter(Series{"d", strconv.Itoa(i), "insert"}).Add(1)
	}
	events := p.Events()
	if other := events[Series{"_other", "_other", "insert"}]; len(events) != maxSeries+1 || other != 50 {
		t.Errorf("%d series, with %d events under _other", len(events), other)
	}
}
