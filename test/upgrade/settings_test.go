//go:build upgrade

package upgrade

import (
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// setting is a key of the release, as testdata/settings prints it.
type setting struct {
	Key, Variable, Flag string
	// Values are those in the released manual that the key accepts.
	Values []string
}

// input is what `binlogd run` is given. It never has all the required keys, so the command connects to nothing.
type input struct {
	args      []string
	variables []string
}

// unset begins the message for a required key. It comes only if every other value is valid.
const unset = " is not set: "

// TestSettings shows that a key is still read, from each place, by giving it a value that it must refuse.
// A valid one would show nothing, since an unknown variable is ignored.
func TestSettings(t *testing.T) {
	t.Parallel()
	invalid := "two\nlines" + strings.Repeat("x", 5000)
	var values int
	for _, s := range releasedSettings(t) {
		dashed := strings.NewReplacer(".", "-", "_", "-").Replace(s.Key)
		places := map[string]input{
			"the file":    {args: []string{"--config", rig.WriteFile(t, fmt.Sprintf("%s: %q\n", s.Key, invalid))}},
			s.Variable:    {variables: []string{s.Variable + "=" + invalid}},
			"--" + s.Flag: {args: []string{"--" + s.Flag + "=" + invalid}},
			"--" + dashed: {args: []string{"--" + dashed + "=" + invalid}},
		}
		for place, in := range places {
			if message := refusal(t, present, in); !refusesValue(message, s) {
				t.Errorf("%s is not read from %s: an invalid value gives %.200q, and in the release %.200q",
					s.Key, place, message, refusal(t, released, in))
			}
		}
		for _, value := range s.Values {
			values++
			if message := refusal(t, present, input{variables: []string{s.Variable + "=" + value}}); !strings.Contains(message, unset) {
				t.Errorf("%s no longer accepts %q: %s", s.Key, value, message)
			}
		}
	}
	if values == 0 {
		t.Error("found no values in the released manual")
	}
}

func refusesValue(message string, s setting) bool {
	named := strings.Contains(message, s.Key) || strings.Contains(message, "--"+s.Flag)
	return named && !strings.Contains(message, unset) && !strings.Contains(message, "unknown ")
}

// TestReleasedSettingsFile reads the release's example, less the servers that it names.
func TestReleasedSettingsFile(t *testing.T) {
	t.Parallel()
	servers := regexp.MustCompile(`(?m)^ +(url:|endpoints:|- [\d.]+:\d+).*$`)
	example := servers.ReplaceAllString(released.read(t, "configs/binlogd.yaml"), "")
	path := rig.WriteFile(t, example)
	for _, in := range []input{
		{args: []string{"--config", path}},
		{variables: []string{"BINLOGD_CONFIG=" + path}},
	} {
		// Had the file not been read, env would be the first key to be missed.
		if message := refusal(t, present, in); !strings.Contains(message, "source.url"+unset) {
			t.Errorf("%+v gives: %s", in, message)
		}
	}
}

// releasedSettings asks the release's own table of keys.
func releasedSettings(t *testing.T) []setting {
	t.Helper()
	overlay, err := json.Marshal(map[string]map[string]string{"Replace": {
		filepath.Join(released.dir, "internal/config/export.go"): testdata(t, "settings/export.go"),
		filepath.Join(released.dir, "cmd/settings/main.go"):      testdata(t, "settings/main.go"),
	}})
	check(t, err)
	program := released.compile(t, "settings", "-overlay", rig.WriteFile(t, string(overlay)), "./cmd/settings")
	var settings []setting
	check(t, json.Unmarshal([]byte(run(t, released.dir, program)), &settings))
	return settings
}

// refusal returns the message with which `binlogd run` ends.
func refusal(t *testing.T, b build, in input) string {
	t.Helper()
	const wrongSettings = 2
	ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, b.binary, append([]string{"run"}, in.args...)...)
	cmd.Env = append(rig.Settings{}.Environ(), in.variables...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != wrongSettings {
		t.Fatalf("the %s build, given %.200q and %.200q, ends with %v: %s", b.name, in.args, in.variables, err, out)
	}
	return strings.TrimSpace(string(out))
}
