package event

import (
	"encoding/json"
	"strings"
	"time"
)

// The values of Notice.Notice.
const (
	// Stale says that rows of the table may have changed without events.
	Stale = "stale"
	// Cascade says that a foreign key has changed the rows that match Where.
	Cascade = "cascade"
	// SnapshotBegin and SnapshotEnd enclose what a snapshot reads of the table.
	SnapshotBegin = "snapshot_begin"
	SnapshotEnd   = "snapshot_end"
)

// The values of Notice.Reason.
const (
	ReasonDDL      = "ddl"
	ReasonCascade  = "cascade"
	ReasonSkipped  = "skipped"
	ReasonSelected = "selected"
	ReasonShape    = "shape"
	// ReasonUnselected says that the table gets no more events, and cannot be read again until it is selected.
	ReasonUnselected = "unselected"
)

// Notice tells of a table what its events do not. It is in the stream, in order with them, and the same in every format.
type Notice struct {
	ID     string    `json:"id"`
	Notice string    `json:"notice"`
	DB     string    `json:"db"`
	Table  string    `json:"table"`
	Time   time.Time `json:"ts"`
	GTID   string    `json:"gtid,omitempty"`

	Reason string `json:"reason,omitempty"` // on stale

	// A cascade's Action is Delete or Update. Where and Set are objects of columns, as rows are.
	Action string          `json:"action,omitempty"`
	Where  json.RawMessage `json:"where,omitempty"`
	Set    json.RawMessage `json:"set,omitempty"`

	// Snapshot is its id. For is the consumer of a backfill, and empty if the rows go to all as read events.
	Snapshot string `json:"snapshot,omitempty"`
	For      string `json:"for,omitempty"`
	// From and To bound the keys, as they were asked for.
	From []string `json:"from,omitempty"`
	To   []string `json:"to,omitempty"`
	// Complete is set on snapshot_end. If it is true, a row in the range that no read, insert or update has written
	// since the begin does not exist.
	Complete *bool `json:"complete,omitempty"`
}

// Backfill holds rows that a snapshot has read for one consumer. Each means what a read means at that place in the stream.
type Backfill struct {
	ID    string    `json:"id"`
	DB    string    `json:"db"`
	Table string    `json:"table"`
	Time  time.Time `json:"ts"`
	// Key is that of the last row. It and KeyColumns are absent if the table's events have no key.
	Key        json.RawMessage   `json:"key,omitempty"`
	KeyColumns []string          `json:"key_columns,omitempty"`
	Rows       []json.RawMessage `json:"rows,omitempty"`
	// Object takes the place of a row that does not fit in a message.
	Object *Object `json:"object,omitempty"`
}

// BackfillRequest is what a library sends to [BackfillRequestSubject].
type BackfillRequest struct {
	// For names the consumer's durable.
	For string `json:"for"`
	// Tables holds db.table patterns. Without any, the request only asks whether a backfill is under way.
	Tables []string `json:"tables,omitempty"`
	// List asks only which tables those are.
	List bool `json:"list,omitempty"`
	// Last is what an earlier reply gave. If the consumer has had another backfill since, the request is not accepted.
	Last string `json:"last,omitempty"`
}

// BackfillReply answers a BackfillRequest.
type BackfillReply struct {
	// Snapshot is the id of the consumer's backfill that is queued or running, if there is one.
	Snapshot string `json:"snapshot,omitempty"`
	// Last is the id of its latest backfill that is over, or "none".
	Last string `json:"last,omitempty"`
	// Accepted means that the request was carried out. It is not while an earlier backfill is under way.
	Accepted bool `json:"accepted,omitempty"`
	// Tables lists those that an accepted request matches. Patterns that match none are passed over.
	Tables []Table `json:"tables,omitempty"`
	Error  string  `json:"error,omitempty"`
}

// NoticeSubjects is the pattern of all of an environment's notices.
func NoticeSubjects(env string) string { return "binlogd." + env + "." + NoticeOp + ".>" }

// BackfillSubjects is the pattern of all of an environment's backfills.
func BackfillSubjects(env string) string { return "binlogd." + env + "." + BackfillOp + ".>" }

// NoticeSubject is where a table's notices are. The names are encoded as in [Subject].
func NoticeSubject(env, db, table string) string {
	return strings.TrimSuffix(NoticeSubjects(env), ">") + token(db) + "." + token(table)
}

// BackfillSubject is where a consumer's rows of a table are.
func BackfillSubject(env, consumer, db, table string) string {
	return strings.TrimSuffix(BackfillSubjects(env), ">") + consumer + "." + token(db) + "." + token(table)
}

// BackfillRequestSubject is where the replicas take a [BackfillRequest].
func BackfillRequestSubject(env string) string { return "binlogd." + env + ".request.backfill" }

// These stand in Topic.Op for the messages that are no events.
const (
	NoticeOp   = "notice"
	BackfillOp = "backfill"
)

// ParseAnySubject is [ParseSubject], and also reads the subjects of notices and backfills.
func ParseAnySubject(subject string) (Topic, bool) {
	tokens := strings.Split(subject, ".")
	n := len(tokens)
	if tokens[0] != "binlogd" || (n != 5 || tokens[2] != NoticeOp) && (n != 6 || tokens[2] != BackfillOp) {
		return ParseSubject(subject)
	}
	return ParseSubject(strings.Join([]string{"binlog", tokens[1], tokens[n-2], tokens[n-1], tokens[2]}, "."))
}

// IsConsumerName reports whether a name can be that of a backfill's consumer: up to 128 ASCII letters, digits, - and _.
func IsConsumerName(name string) bool {
	return name != "" && len(name) <= 128 && !strings.ContainsFunc(name, func(c rune) bool {
		return c != '-' && c != '_' && (c < '0' || c > '9') && (c < 'a' || c > 'z') && (c < 'A' || c > 'Z')
	})
}
