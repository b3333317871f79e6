//go:build mutants

package lifecycle_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Each mutant is a fault put into the product's source. A simulation that passes with one is not driving that code.
func TestSimulationCatchesMutants(t *testing.T) {
	for _, m := range []struct{ name, file, right, wrong string }{
		{
			"the fence writes no record", "publish/writer/fence.go",
			"if err := w.writeRecord(ctx); err != nil {\n\t\treturn err\n\t}\n\tw.fenced = true", "w.fenced = true",
		},
		{
			"the fence does not confirm the term", "publish/writer/fence.go",
			"w.Term.Confirm(ctx)", "ctx.Err()",
		},
		{
			"any record counts as the replica's own", "publish/writer/writer.go",
			"w.start.Record.Writer == w.ID", "true",
		},
		{
			"the resume rule counts one change too few", "position/resume.go",
			"p.Published(e.ID)", "e.ID.N--; p.Published(e.ID)",
		},
		{
			"the resume rule counts one change too many", "position/resume.go",
			"p.Published(e.ID)", "e.ID.N++; p.Published(e.ID)",
		},
		{
			"the resume rule leaves the clock behind", "position/resume.go",
			"p.Clock.Published(parseTick(e.Clock, e.ID.GTID, committed))", "_ = committed",
		},
		{
			"a record lacks the clock of an unfinished transaction", "publish/writer/batch.go",
			"pos.Clock.Published(b.openTick)", "",
		},
		{
			"the position moves before the acknowledgement", "publish/writer/records.go",
			"w.appendFailed = true", "err = nil",
		},
		{
			"the prepare of an XA transaction gets no record", "publish/writer/write.go",
			"b.endsWithPrepare && !w.listing.off", "false",
		},
	} {
		t.Run(m.name, func(t *testing.T) {
			overlay := mutate(t, filepath.Join("../..", m.file), m.right, m.wrong)
			simulation := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-cpu=1", "-run=TestSimulation$")
			out, _ := simulation.CombinedOutput() // it is meant to fail
			caught := regexp.MustCompile(`seed \d+: .*`).Find(out)
			if caught == nil {
				t.Fatalf("no schedule failed:\n%s", out)
			}
			t.Logf("%s", caught)
		})
	}
}

// mutate returns an overlay for the go command, in which a file has wrong in place of right.
func mutate(t *testing.T, file, right, wrong string) string {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	source, err := os.ReadFile(file)
	check(err)
	if n := strings.Count(string(source), right); n != 1 {
		t.Fatalf("%s has %q in %d places; bring this test up to date", file, right, n)
	}
	dir := t.TempDir()
	mutant, overlay := filepath.Join(dir, "mutant.go"), filepath.Join(dir, "overlay.json")
	check(os.WriteFile(mutant, []byte(strings.Replace(string(source), right, wrong, 1)), 0o600))
	data, err := json.Marshal(map[string]map[string]string{"Replace": {file: mutant}})
	check(err)
	check(os.WriteFile(overlay, data, 0o600))
	return overlay
}
