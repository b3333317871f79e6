package test

import (
	"encoding/json"
	"os"
	"regexp"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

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
	for _, name := range regexp.MustCompile(`\bbinlogd_\w+`).FindAllString(string(data), -1) {
		if exported[name] == nil {
			t.Errorf("the dashboard names %s, which is not exported", name)
		}
	}
	selector, legend := regexp.MustCompile(`(\w+)\{env="\$env"`), regexp.MustCompile(`\{\{(\w+)\}\}`)
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			labels := map[string]bool{"instance": true} // Prometheus adds it
			for _, metric := range selector.FindAllStringSubmatch(target.Expr, -1) {
				if exported[metric[1]] == nil {
					t.Errorf("panel %q selects %s, which is not exported", panel.Title, metric[1])
				}
				for _, sample := range exported[metric[1]] {
					for label := range sample.Labels {
						labels[label] = true
					}
				}
			}
			if !labels["env"] {
				t.Errorf("panel %q selects no series by environment", panel.Title)
			}
			for _, label := range legend.FindAllStringSubmatch(target.LegendFormat, -1) {
				if !labels[label[1]] {
					t.Errorf("panel %q shows the label %s, which its metrics lack", panel.Title, label[1])
				}
			}
		}
	}
}
