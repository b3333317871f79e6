// Package streamspec says what binlogd needs of an environment's stream, and checks an existing stream against that.
//
// It sends nothing to the server. Replicas and `binlogd check` both use it, so they agree on which streams will do.
package streamspec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/pkg/event"
)

// Spec is the stream that an environment's settings ask for. A zero limit is none, and zero replicas are any number.
type Spec struct {
	Env      string
	MaxAge   time.Duration
	MaxBytes int64
	Replicas int
}

// RecordSubject is where the stream stores records of the position.
func RecordSubject(env string) string { return ownSubject(env, "position") }

// MemberSubject is where a replica answers the others. The stream must not store it.
func MemberSubject(env, member string) string { return ownSubject(env, "member."+member) }

// DefinitionsStream names the stream that holds an environment's table definitions.
func DefinitionsStream(env string) string { return "BINLOGDEFS_" + env }

// DefinitionSubjects is the pattern of that stream's subjects.
func DefinitionSubjects(env string) string { return ownSubject(env, "definitions.>") }

func ownSubject(env, rest string) string { return "binlogd." + env + "." + rest }

// Subjects lists what an environment's stream must store.
func Subjects(env string) []string { return []string{event.Subjects(env), RecordSubject(env)} }

// NoticeSubjects lists what it must store besides, for notices and backfills.
func NoticeSubjects(env string) []string {
	return []string{event.NoticeSubjects(env), event.BackfillSubjects(env)}
}

// HasFastIngest reports whether the server is new enough for fast-ingest
// batches. Whether a stream has them on shows only in its configuration.
func HasFastIngest(nc *nats.Conn) bool {
	var major, minor int
	_, err := fmt.Sscanf(nc.ConnectedServerVersion(), "%d.%d", &major, &minor)
	return err == nil && (major > 2 || major == 2 && minor >= 14)
}

// Check returns an error, with the remedy, if a stream would drop messages from
// the middle of the log or not take them at all.
func (s Spec) Check(have jetstream.StreamConfig) error {
	problem := ""
	switch {
	case have.Retention != jetstream.LimitsPolicy:
		problem = fmt.Sprintf("has %s retention, which removes messages that binlogd needs to resume; recreate it with limits retention",
			have.Retention)
	case have.MaxMsgsPerSubject > 0:
		problem = "limits the messages per subject, which drops changes; set max_msgs_per_subject to -1"
	case have.Sealed || have.NoAck || have.Mirror != nil || have.AllowMsgCounter:
		problem = "is sealed, a mirror, a counter or without acknowledgements; delete it, and binlogd creates its own"
	case have.PersistMode == jetstream.AsyncPersistMode:
		problem = "has persist_mode async, so it acknowledges events that it has not stored; that cannot be edited, so recreate it without"
	case have.SubjectTransform != nil:
		problem = "transforms subjects; remove the transform"
	default:
		for _, subject := range Subjects(s.Env) {
			if !Captures(have, subject) {
				problem = "lacks a subject; give it " + strings.Join(Subjects(s.Env), " and ")
			}
		}
	}
	if problem == "" {
		return nil
	}
	return fmt.Errorf("%s %s", have.Name, problem)
}

// Captures reports whether a stream stores all that is published to subject.
func Captures(stream jetstream.StreamConfig, subject string) bool {
	return slices.ContainsFunc(stream.Subjects, func(pattern string) bool { return Covers(pattern, subject) })
}

// Covers reports whether pattern matches all that subject does.
func Covers(pattern, subject string) bool {
	want, have := strings.Split(subject, "."), strings.Split(pattern, ".")
	for i, token := range have {
		switch {
		case i == len(want):
			return false
		case token == ">":
			return true
		case token != want[i] && (token != "*" || want[i] == ">"):
			return false
		}
	}
	return len(have) == len(want)
}

// Warnings lists the ways in which a usable stream is slow, weak or not as configured.
func (s Spec) Warnings(have jetstream.StreamConfig) []string {
	var warnings []string
	add := func(when bool, text string) {
		if when {
			warnings = append(warnings, "stream "+have.Name+" "+text)
		}
	}
	const unchanged = "; binlogd does not change an existing stream, so edit it or nats.stream"
	own := ownSubject(s.Env, ">")
	add(!have.AllowBatchPublish, "has no fast ingest (NATS 2.14 or later, allow_batched), so events go out one at a time, which is slow")
	add(have.Storage != jetstream.FileStorage, "is kept in memory, so a restart of NATS loses its events")
	add(have.RePublish != nil, "republishes, which loses messages when the target is another stream; use a source or a mirror")
	add(len(have.Sources) > 0, "has sources, but nobody except binlogd may write to it")
	add(Captures(have, own), "stores all of "+own+", so replicas cannot talk to each other and a crash costs a whole lease; "+
		"narrow that subject to "+RecordSubject(s.Env))
	add(have.Discard == jetstream.DiscardNew, "refuses new messages when full, which stalls binlogd")
	add(have.MaxAge != s.MaxAge, fmt.Sprintf("has max_age %s, not the configured %s", limit(have.MaxAge), limit(s.MaxAge))+unchanged)
	add(max(have.MaxBytes, 0) != s.MaxBytes,
		fmt.Sprintf("has max_bytes %s, not the configured %s", limit(have.MaxBytes), limit(s.MaxBytes))+unchanged)
	add(s.Replicas != 0 && have.Replicas != s.Replicas,
		fmt.Sprintf("has %d replicas, not the configured %d", have.Replicas, s.Replicas)+unchanged)
	return warnings
}

// limit writes a stream's limit as the settings do.
func limit[T ~int64](n T) string {
	if n <= 0 {
		return "none"
	}
	return fmt.Sprint(n)
}
