package test

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// withoutPanel lists the metrics that only rules need, or that say what a panel shows already.
var withoutPanel = []string{
	"binlogd_binlog_bytes", "binlogd_last_progress_timestamp_seconds", "binlogd_stream_discards_new",
	"binlogd_stream_first_sequence", "binlogd_stream_last_sequence", "binlogd_stream_max_age_seconds",
}

// checkDashboard compares the dashboard's metrics and labels with the scrape of a leader that has every metric.
func checkDashboard(t *testing.T, exported rig.Metrics) {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	data, err := os.ReadFile("../configs/dashboard.json")
	if err == nil {
		err = json.Unmarshal(data, &dashboard)
	}
	if err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("configs/dashboard.json holds no panels: %v", err)
	}
	named := regexp.MustCompile(`\bbinlogd_\w+`).FindAllString(string(data), -1)
	for _, name := range named {
		if exported[name] == nil {
			t.Errorf("the dashboard names %s, which is not exported", name)
		}
	}
	for name := range exported {
		if strings.HasPrefix(name, "binlogd_") && slices.Contains(named, name) == slices.Contains(withoutPanel, name) {
			t.Errorf("%s must be either on the dashboard or in withoutPanel", name)
		}
	}
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			checkQuery(t, exported, panel.Title, target.Expr, target.LegendFormat)
		}
	}
}

// checkQuery requires that a panel's metrics have the labels that it selects by, groups by and shows, and the values that it selects.
func checkQuery(t *testing.T, exported rig.Metrics, panel, expr, legend string) {
	t.Helper()
	labels := map[string]bool{"instance": true} // Prometheus adds it
	for _, selector := range regexp.MustCompile(`(\w+)\{env="\$env"([^}]*)\}`).FindAllStringSubmatch(expr, -1) {
		samples := exported[selector[1]]
		if samples == nil {
			t.Errorf("panel %q selects %s, which is not exported", panel, selector[1])
		}
		for _, sample := range samples {
			for label := range sample.Labels {
				labels[label] = true
			}
		}
		for _, matcher := range regexp.MustCompile(`(\w+)=~?"([^"]*)"`).FindAllStringSubmatch(selector[2], -1) {
			for value := range strings.SplitSeq(matcher[2], "|") {
				if !slices.ContainsFunc(samples, func(s rig.Sample) bool { return s.Labels[matcher[1]] == value }) {
					t.Errorf("panel %q selects %s with %s=%q, which no series has", panel, selector[1], matcher[1], value)
				}
			}
		}
	}
	if !labels["env"] {
		t.Errorf("panel %q selects no series by environment", panel)
	}
	for _, used := range regexp.MustCompile(`(?:\{\{|\b(?:by|on) \()([\w, ]+)`).FindAllStringSubmatch(legend+" "+expr, -1) {
		for label := range strings.SplitSeq(used[1], ", ") {
			if !labels[label] {
				t.Errorf("panel %q uses the label %s, which its metrics lack", panel, label)
			}
		}
	}
}
