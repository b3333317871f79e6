// Package wire is what the scenarios and a driver say to each other. A driver is a program that runs one library:
// test/libraries/driver for Go, and clients/java/driver for Java.
//
// Its one argument is a file with a Config. For each call that the library makes, it connects to the test, writes a
// Call on a line, and reads a line. Anything but Success fails the call. It hangs up if the library calls the work off.
//
// On SIGTERM it stops the library and exits with 0. If the library fails, it prints a Failure and exits with 1.
package wire

import "time"

// Success is the answer that lets a call return.
const Success = "ok"

// Exit is the answer that has a Java handler call System.exit(3).
const Exit = "exit"

// FailurePrefix begins the line that holds a Failure.
const FailurePrefix = "failure: "

// Config describes an instance. Zero values leave the library's defaults.
type Config struct {
	Instance string `json:"instance"`
	// Test is the host:port that takes the calls.
	Test          string         `json:"test"`
	NATS          string         `json:"nats"`
	Domain        string         `json:"domain"`
	Env           string         `json:"env"`
	Name          string         `json:"name"`
	Partitions    []int          `json:"partitions"`
	Since         time.Time      `json:"since,omitzero"`
	AckWaitMillis int64          `json:"ackWaitMillis"`
	Concurrency   int            `json:"concurrency"`
	MaxAttempts   int            `json:"maxAttempts"`
	OnGiveUp      bool           `json:"onGiveUp"`
	OnGap         bool           `json:"onGap"`
	OnAttempt     bool           `json:"onAttempt"`
	Subscriptions []Subscription `json:"subscriptions"`
}

// Subscription is one handler. Only a Transaction has several patterns.
type Subscription struct {
	Kind          string   `json:"kind"`
	Patterns      []string `json:"patterns"`
	MaxChanges    int      `json:"maxChanges"`
	MaxWaitMillis int64    `json:"maxWaitMillis"`
	MaxBytes      int      `json:"maxBytes"`
}

// The kinds of Subscription. The first four also name their calls.
const (
	// Table takes every operation.
	Table = "table"
	// Inserts takes no other operation.
	Inserts     = "inserts"
	Batch       = "batch"
	Transaction = "transaction"
	// Copy leaves cascades to the library, and CascadingCopy applies them.
	Copy          = "copy"
	CascadingCopy = "cascading copy"
	// Notices is a Table that also takes notices. Only Java has it.
	Notices = "notices"
	// Values reads a column of every type into a record. Only Java has it.
	Values = "values"
)

// Call is one call of the program by the library.
type Call struct {
	Instance string
	// Kind is that of the subscription, or "give up", "attempt", "gap" or "notice". A copy has "upsert", "delete",
	// "sweep", "cascade" and "ready".
	Kind    string
	Changes []Change
	// Text is the failure for "give up" and "attempt", and the kind and details of a notice.
	Text    string
	Attempt int
	Gap     *Gap

	// These are for copies, notices and Values. Rows holds the keys of a delete.
	Table      string
	Rows       []map[string]any
	Mark       string
	Where, Set map[string]any
}

// Change is an event as the program sees it. Op is the operation whose function was called.
type Change struct {
	ID, Op, DB, Table, GTID string
	Time                    time.Time
	Key                     map[string]any
	Changed                 []string
	Commit                  bool
	Action, SQL, From       string
	Stream, Mark            string
	Sequence                uint64
	Partition               int
	Before, After           *Row
}

// Row is the type into which the library reads the rows of all but copies and Values.
type Row struct {
	ID   int64
	Note string
}

// Gap is as handler.Gap.
type Gap struct {
	Cause, Stream string
	First, Last   uint64
	After, Before time.Time
}

// Failure is why the library has stopped.
type Failure struct {
	Text string
	Gap  *Gap
}
