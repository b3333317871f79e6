package check

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/publish/streamspec"
	"github.com/binlogd/binlogd/pkg/event"
)

// NATS reports a missing permission only when a client uses it. So each
// permission is tried with a probe: a message that can have no effect.

// probe makes a message that every stream refuses, and that is no valid request to JetStream.
func probe(subject string) *nats.Msg {
	msg := nats.NewMsg(subject)
	msg.Data = []byte("{")
	msg.Header.Set(jetstream.ExpectedStreamHeader, "binlogd check") // no stream's name has a space
	return msg
}

// refused waits for the server to deal with all that was sent, and reports whether it refused the action on subject.
func (n *natsCheck) refused(sendErr error, action, subject string) bool {
	if n.lost {
		return false
	}
	if err := cmp.Or(sendErr, n.conn.FlushTimeout(n.cfg.Timeout)); err != nil {
		n.add(Fail, "permissions", "NATS stopped answering: "+err.Error(), "")
		n.lost = true
		n.conn.Close() // so that nothing else waits for it
		return false
	}
	err := n.conn.LastError()
	names := func(subject string) bool { return strings.Contains(err.Error(), action+" to "+strconv.Quote(subject)) }
	// A server of the domain itself takes the domain out of the subject before it applies the permissions.
	mapped := strings.Replace(subject, n.prefix(), jetstream.DefaultAPIPrefix, 1)
	newRefusal := errors.Is(err, nats.ErrPermissionViolation) && !errors.Is(err, n.refusal)
	n.denied[subject] = newRefusal && (names(subject) || names(mapped))
	n.refusal = err
	return n.denied[subject]
}

// publishRefused tries a subject that matches pattern.
func (n *natsCheck) publishRefused(pattern string) bool {
	msg := probe(strings.NewReplacer("*", "check", ">", "check.check.check").Replace(pattern))
	if n.traceTo != "" {
		traced(msg, n.traceTo)
	}
	return n.refused(n.conn.PublishMsg(msg), "Publish", msg.Subject)
}

// traced marks msg so that NATS 2.11 or later delivers it to no subscriber, and reports its route to dest.
func traced(msg *nats.Msg, dest string) *nats.Msg {
	msg.Header.Set("Nats-Trace-Dest", dest)
	msg.Header.Set("Nats-Trace-Only", "true")
	return msg
}

// findTraceDest looks for a subject that the user may publish to, and on which a trace report has no effect.
// With a forbidden one, NATS would drop each probe without saying whether the probe's own subject is allowed.
func (n *natsCheck) findTraceDest() string {
	for _, dest := range []string{n.conn.NewInbox(), n.api("STREAM.INFO")} {
		if !n.refused(n.conn.PublishMsg(traced(probe(dest), dest)), "Publish", dest) {
			return dest
		}
	}
	return ""
}

// lacks records a missing permission.
func (n *natsCheck) lacks(level Level, action, pattern, consequence string) {
	n.add(level, "permissions", fmt.Sprintf("the user may not %s to %s, so %s", action, pattern, consequence),
		fmt.Sprintf("Add %s to the user's %s permissions", pattern, action))
}

// need reports whether the user may publish to pattern, and records it if not.
func (n *natsCheck) need(level Level, pattern, consequence string) bool {
	refused := n.publishRefused(pattern)
	if refused {
		n.lacks(level, "publish", pattern, consequence)
	}
	return !refused
}

// mayAsk reports whether the user may make a request that only the check makes. If not, the item counts as not checked.
func (n *natsCheck) mayAsk(item, what, subject string) bool {
	refused := n.publishRefused(subject)
	if refused {
		n.unchecked(item, what, "Streaming needs no more. To check this too, let the user publish to "+subject)
	}
	return !refused
}

// mayInspect reports whether the user may look up the stream and receive the answer.
func (n *natsCheck) mayInspect() bool {
	inbox := n.conn.NewInbox() + ".>"
	_, err := n.conn.SubscribeSync(inbox)
	cannotSubscribe := n.refused(err, "Subscription", inbox)
	if cannotSubscribe {
		n.lacks(Fail, "subscribe", nats.InboxPrefix+">", "no answer reaches binlogd")
	}
	n.traceTo = n.findTraceDest()
	return n.need(Fail, n.api("STREAM.INFO"), "binlogd cannot find its stream") && !cannotSubscribe
}

// permissions tries what a replica needs, given the stream, which may be nil.
func (n *natsCheck) permissions(stream *jetstream.StreamInfo) {
	n.need(Fail, event.Subjects(n.cfg.Env), "no event can be stored")
	n.need(Fail, streamspec.RecordSubject(n.cfg.Env), "the position cannot be stored")
	n.need(Fail, n.api("STREAM.MSG.GET"), "the position cannot be read")
	if n.remote(stream) {
		n.need(Fail, n.api("DIRECT.GET"), "the position cannot be read through a leaf node")
	}
	if stream == nil {
		n.need(Fail, n.api("STREAM.CREATE"), "binlogd cannot create its stream")
	} else if !stream.Config.AllowBatchPublish && streamspec.HasFastIngest(n.conn) {
		n.need(Warn, n.api("STREAM.UPDATE"), "binlogd cannot switch fast ingest on")
	}
	objects := "OBJ_" + n.stream()
	for _, pattern := range []string{
		"$O." + n.stream() + ".>",
		n.prefix() + "STREAM.INFO." + objects,
		n.prefix() + "STREAM.CREATE." + objects,
		n.prefix() + "DIRECT.GET." + objects + ".>",
	} {
		n.need(Warn, pattern, "an event too large for a message can stall binlogd")
	}
	n.need(Warn, n.api("CONSUMER.LIST"), "consumers' backlogs are not measured")
	for _, pattern := range streamspec.NoticeSubjects(n.cfg.Env) {
		n.need(Warn, pattern, "there are no notices and no backfills")
	}
	n.backfillRequests()
	n.peers()
	n.definitions()
	n.passIfClean("permissions", "nothing that was tried is refused")
}

func (n *natsCheck) backfillRequests() {
	subject := event.BackfillRequestSubject(n.cfg.Env)
	sub, err := n.conn.SubscribeSync(subject) // outside the replicas' queue group, so it takes no request from them
	if n.refused(err, "Subscription", subject) {
		n.lacks(Warn, "subscribe", subject, "consumers cannot ask for a backfill")
	} else if err == nil {
		_ = sub.Unsubscribe()
	}
}

// definitions tries what the stream of table definitions needs.
func (n *natsCheck) definitions() {
	level, consequence := Warn, "table definitions cannot be stored, and the source must keep binlog_row_metadata at FULL"
	if n.needsDefinitions() {
		level, consequence = Fail, "table definitions cannot be stored"
	}
	n.need(level, streamspec.DefinitionSubjects(n.cfg.Env), consequence)
	for _, call := range []string{"INFO", "CREATE", "MSG.GET", "PURGE"} {
		n.need(level, n.prefix()+"STREAM."+call+"."+streamspec.DefinitionsStream(n.cfg.Env), consequence)
	}
}

// peers plays both sides of a standby's question to the leader, since a user
// may be allowed to answer without being allowed to publish to any inbox.
func (n *natsCheck) peers() {
	const consequence = "replicas cannot talk to each other, and a crash costs a whole lease"
	dir := streamspec.MemberSubject(n.cfg.Env, "")
	question := probe(dir + "check")
	question.Reply = n.conn.NewInbox()
	sub, err := n.conn.SubscribeSync(question.Subject)
	cannotSubscribe := n.refused(err, "Subscription", question.Subject)
	if cannotSubscribe {
		n.lacks(Warn, "subscribe", dir+"*", consequence)
	}
	if !n.need(Warn, dir+"*", consequence) || cannotSubscribe || n.conn.PublishMsg(question) != nil {
		return
	}
	if _, err := sub.NextMsg(n.cfg.Timeout); !n.answered("permissions", err) {
		return
	}
	if n.refused(n.conn.PublishMsg(probe(question.Reply)), "Publish", question.Reply) {
		n.add(Warn, "permissions", "the user may not answer requests, so "+consequence, "Give the user allow_responses")
	}
}
