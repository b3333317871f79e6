package progress

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/binlogd/binlogd/internal/publish/record"
)

// An incident stays among the warnings for IncidentLife, unless maxIncidents later ones push it out.
const (
	IncidentLife = 24 * time.Hour
	maxIncidents = 10
)

// Topic is what a group of standing warnings is about. Each look at a topic replaces its group, and so ends those that no longer hold.
type Topic string

// The topics. Replicas exchange their names.
const (
	// BinlogFilters are the source's own, which only its restart can change.
	BinlogFilters Topic = "filters"
	Notices       Topic = "notices"
	Objects       Topic = "objects"
	Source        Topic = "source"
	Stream        Topic = "stream"
)

// Findings is what a leader warns of, in the form that lets a successor go on with it.
type Findings struct {
	Standing  map[Topic][]string `json:"standing,omitempty"`
	Incidents []record.Incident  `json:"incidents,omitempty"`
}

// Warnings lists the standing warnings, and then the incidents.
func (f Findings) Warnings() []string {
	warnings := []string{}
	for _, topic := range slices.Sorted(maps.Keys(f.Standing)) {
		warnings = append(warnings, f.Standing[topic]...)
	}
	for _, i := range f.Incidents {
		at := i.At.UTC()
		until := at.Add(IncidentLife)
		warnings = append(warnings, fmt.Sprintf("%s: %s (shown until %s)", at.Format(time.RFC3339), i.Text, until.Format(time.RFC3339)))
	}
	return warnings
}

// Findings returns what holds now. A topic that this replica has yet to look at is as the last leader found it.
func (t *Tracker) Findings(now time.Time) Findings {
	t.mu.Lock()
	defer t.mu.Unlock()
	standing := map[Topic][]string{}
	maps.Copy(standing, t.inherited)
	maps.Copy(standing, t.standing)
	maps.DeleteFunc(standing, func(_ Topic, warnings []string) bool { return len(warnings) == 0 })
	recent := slices.DeleteFunc(slices.Clone(t.incidents), func(i record.Incident) bool { return now.Sub(i.At) >= IncidentLife })
	return Findings{Standing: standing, Incidents: recent}
}

// Inherit takes the leader's findings, on a replica that does not lead. What it found in a term of its own is out of date.
func (t *Tracker) Inherit(f Findings) {
	t.AddIncidents(f.Incidents...)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inherited, t.standing = f.Standing, nil
}

// SetWarnings replaces the standing warnings of a topic, and returns those that are new to this replica.
func (t *Tracker) SetWarnings(topic Topic, warnings []string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	added := slices.DeleteFunc(slices.Clone(warnings), func(w string) bool { return slices.Contains(t.standing[topic], w) })
	if t.standing == nil {
		t.standing = map[Topic][]string{}
	}
	t.standing[topic] = warnings
	return added
}

// AddIncidents keeps only the latest of those with one text, so that a run which is retried cannot push out the others.
func (t *Tracker) AddIncidents(incidents ...record.Incident) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, added := range incidents {
		i := slices.IndexFunc(t.incidents, func(known record.Incident) bool { return known.Text == added.Text })
		if i < 0 {
			t.incidents = append(t.incidents, added)
		} else if added.At.After(t.incidents[i].At) {
			t.incidents[i] = added
		}
	}
	slices.SortStableFunc(t.incidents, func(a, b record.Incident) int { return a.At.Compare(b.At) })
	t.incidents = t.incidents[max(len(t.incidents)-maxIncidents, 0):]
}
