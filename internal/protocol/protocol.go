// Package protocol holds the parts of docs/reference/protocol.md that both the Go library and binlogd's commands speak.
// The bookmark has a package of its own.
//
// Libraries in other languages and of other releases share a durable's metadata, so its JSON changes only by adding.
package protocol

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// Keys of a durable's metadata.
const (
	ClaimsKey = "binlogd.handlers"
	LedgerKey = "binlogd.copies"
	StuckKey  = "binlogd.stuck"
	SkipsKey  = "binlogd.skips"
	RewindKey = "binlogd.rewind"
)

// resetLevel is the JetStream API level of NATS 2.14, the first that can reset a consumer.
const resetLevel = 4

// ResetObstacle says why NATS cannot reset a durable, or returns "" if it can.
func ResetObstacle(c jetstream.ConsumerConfig) string {
	if level, _ := strconv.Atoi(c.Metadata["_nats.level"]); level < resetLevel { // an old server states none
		return "NATS is older than 2.14, and cannot reset a consumer"
	}
	if p := c.DeliverPolicy; p != jetstream.DeliverAllPolicy && p != jetstream.DeliverByStartTimePolicy &&
		p != jetstream.DeliverByStartSequencePolicy {
		return "NATS cannot reset a durable with the deliver policy " + p.String()
	}
	return ""
}

// Filters returns the subjects that a consumer gets.
func Filters(c jetstream.ConsumerConfig) []string {
	if len(c.FilterSubjects) > 0 {
		return c.FilterSubjects
	}
	return []string{cmp.Or(c.FilterSubject, ">")}
}

// APISubject returns the subject of a call about one consumer.
func APISubject(js jetstream.JetStream, call, stream, consumer string) string {
	prefix := "$JS.API"
	if o := js.Options(); o.Domain != "" {
		prefix = "$JS." + o.Domain + ".API"
	} else if o.APIPrefix != "" {
		prefix = strings.TrimSuffix(o.APIPrefix, ".")
	}
	return prefix + ".CONSUMER." + call + "." + stream + "." + consumer
}
