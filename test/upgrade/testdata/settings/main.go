// This program prints the release's settings as JSON, each with the values in the released manual that it accepts.
// It is laid over the release's source, with export.go as one more file of internal/config.
package main

import (
	"encoding/json"
	"log"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/binlogd/binlogd/internal/config"
)

type setting struct {
	config.Setting
	Values []string
}

var quoted = regexp.MustCompile("`([^`]+)`")

func main() {
	manual, err := os.ReadFile("docs/settings.md")
	if err != nil {
		log.Fatal(err)
	}
	var settings []setting
	for _, s := range config.Settings() {
		settings = append(settings, setting{s, values(string(manual), s.Key)})
	}
	if err := json.NewEncoder(os.Stdout).Encode(settings); err != nil {
		log.Fatal(err)
	}
}

// values tries what the manual's tables quote: in the key's own row, and in those on durations and sizes.
func values(manual, key string) []string {
	var found []string
	for line := range strings.Lines(manual) {
		row, own := strings.CutPrefix(line, "| `"+key+"` |")
		general := strings.HasPrefix(line, "| duration |") || strings.HasPrefix(line, "| size |")
		// A key that takes free text accepts a duration too, which shows nothing.
		if !own && (!general || config.Accepts(key, "text") || config.Accepts(key, "a.b")) {
			continue
		}
		for _, match := range quoted.FindAllStringSubmatch(row, -1) {
			if config.Accepts(key, match[1]) && !slices.Contains(found, match[1]) {
				found = append(found, match[1])
			}
		}
	}
	return found
}
