package progress

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/publish/record"
)

var noon = time.Date(2026, 12, 25, 12, 0, 0, 0, time.UTC)

func expectWarnings(t *testing.T, p *Tracker, now time.Time, want ...string) {
	t.Helper()
	if got := p.Findings(now).Warnings(); !slices.Equal(got, want) {
		t.Errorf("the warnings are %q, want %q", got, want)
	}
}

func TestAnIncidentSaysWhenItHappenedAndWhenItEnds(t *testing.T) {
	var p Tracker
	p.AddIncidents(record.Incident{At: noon, Text: "purged"})
	expectWarnings(t, &p, noon.Add(IncidentLife-time.Second), "2026-12-25T12:00:00Z: purged (shown until 2026-12-26T12:00:00Z)")
	expectWarnings(t, &p, noon.Add(IncidentLife))
}

func TestOnlyOtherIncidentsPushOneOut(t *testing.T) {
	var p Tracker
	first := record.Incident{At: noon, Text: "first"}
	p.AddIncidents(first)
	for i := range 2 * maxIncidents {
		p.AddIncidents(record.Incident{At: noon.Add(time.Duration(i+1) * time.Second), Text: "retried"})
	}
	want := []record.Incident{first, {At: noon.Add(2 * maxIncidents * time.Second), Text: "retried"}}
	if got := p.Findings(noon).Incidents; !slices.Equal(got, want) {
		t.Errorf("the incidents are %v, want %v", got, want)
	}

	for i := range maxIncidents {
		p.AddIncidents(record.Incident{At: noon.Add(time.Hour), Text: strconv.Itoa(i)})
	}
	p.AddIncidents(first) // as from an old checkpoint
	if got := p.Findings(noon).Incidents; len(got) != maxIncidents || got[0].Text != "0" {
		t.Errorf("the incidents are %v, want the last %d", got, maxIncidents)
	}
}

func TestASuccessorKeepsWarningsUntilItHasLooked(t *testing.T) {
	var leader, standby Tracker
	standby.SetWarnings(Objects, []string{"from its own term"})
	leader.SetWarnings(Source, []string{"weak source"})
	leader.SetWarnings(Stream, []string{"weak stream"})
	standby.Inherit(leader.Findings(noon))
	expectWarnings(t, &standby, noon, "weak source", "weak stream")

	standby.SetWarnings(Source, nil)
	if added := standby.SetWarnings(Stream, []string{"weak stream"}); len(added) != 1 {
		t.Errorf("its own log would get %q", added)
	}
	expectWarnings(t, &standby, noon, "weak stream")
}
