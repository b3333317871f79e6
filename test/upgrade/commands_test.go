//go:build upgrade

package upgrade

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// help is what a command's --help lists.
type help struct {
	commands []string
	flags    map[string]commandFlag
}

// commandFlag holds what a script can depend on.
type commandFlag struct {
	shorthand    string
	takesValue   bool
	defaultValue string
}

var (
	flagLine = regexp.MustCompile(`^ +(?:(-\w), )?(--[\w-]+)( \S+)?  `)
	// The flag's own text can describe a default too, but with a colon.
	flagDefault = regexp.MustCompile(`\(default ([^()]*)\)$`)
)

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	if commands := compareCommand(t, readHelp(t, released, []string{"run"}).flags); commands == 1 {
		t.Error("the release's help lists no commands")
	}
}

// compareCommand checks a released command and all below it, and returns their number.
// settings holds the released flags of `binlogd run`, which has one for each key.
func compareCommand(t *testing.T, settings map[string]commandFlag, path ...string) int {
	t.Helper()
	name := strings.Join(append([]string{"binlogd"}, path...), " ")
	was, is := readHelp(t, released, path), readHelp(t, present, path)
	for option, want := range was.flags {
		got, ok := is.flags[option]
		if want.shorthand == "" {
			got.shorthand = "" // a flag may gain one
		}
		if want.defaultValue == "" && got.defaultValue == settings[option].defaultValue {
			got.defaultValue = "" // the help may come to show a default that the key always had
		}
		if !ok {
			t.Errorf("%s has lost the flag %s", name, option)
		} else if got != want {
			t.Errorf("%s %s was %+v, and is %+v", name, option, want, got)
		}
	}
	count := 1
	for _, command := range was.commands {
		if !slices.Contains(is.commands, command) {
			t.Errorf("%s has lost the command %s", name, command)
			continue
		}
		count += compareCommand(t, settings, append(slices.Clone(path), command)...)
	}
	return count
}

func readHelp(t *testing.T, b build, path []string) help {
	t.Helper()
	text := run(t, b.dir, b.binary, append(slices.Clone(path), "--help")...)
	h := help{flags: map[string]commandFlag{}}
	var heading string
	for line := range strings.SplitSeq(text, "\n") {
		switch {
		case !strings.HasPrefix(line, " "):
			heading = line
		case strings.HasSuffix(heading, "Commands:"):
			h.commands = append(h.commands, strings.Fields(line)[0])
		case strings.HasSuffix(heading, "Flags:"):
			parts := flagLine.FindStringSubmatch(line)
			if parts == nil {
				t.Fatalf("the %s help of %q has a flag in an unknown form: %s", b.name, path, line)
			}
			f := commandFlag{shorthand: parts[1], takesValue: parts[3] != ""}
			if value := flagDefault.FindStringSubmatch(line); value != nil {
				f.defaultValue = value[1]
			}
			h.flags[parts[2]] = f
		}
	}
	if _, ok := h.flags["--help"]; !ok {
		t.Fatalf("found no flags in the %s help of %q:\n%s", b.name, path, text)
	}
	return h
}
