package streamspec

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestCaptures(t *testing.T) {
	for pattern, want := range map[string]bool{
		"a.b.>": true, "a.>": true, ">": true, "*.b.>": true, "a.*.>": true,
		"a.b": false, "a.b.*": false, "a.b.c": false, "a.b.*.>": false, "a.c.>": false,
	} {
		if got := Captures(jetstream.StreamConfig{Subjects: []string{pattern}}, "a.b.>"); got != want {
			t.Errorf("%s captures a.b.>: %v", pattern, got)
		}
	}
}
