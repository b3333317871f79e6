// Package handler calls typed functions for the changes in a binlogd stream.
//
// [Run] reads through a durable JetStream consumer, which any number of instances may share. They take turns, and a
// later event waits for an earlier one in all of them. A [Table] takes one change at a time, a [Batch] takes many, and a
// [Transaction] takes those that were committed together. A [Copy] keeps a copy of tables right by itself.
//
// An event is handled at least once. To apply it exactly once, store its [Event.Mark] in the transaction that applies it.
// If events leave the stream before they are handled, the program is told of the [Gap].
//
// The durable has at most one pending message, so it is both a lock and a bookmark. The instance that holds that message
// has the turn. It reads on through a throwaway consumer for a moment, and then moves the durable past what it has handled.
// docs/reference/protocol.md describes this for other languages.
//
// Invariants:
//   - An instance calls functions and moves the durable only while it holds the pending message.
//   - The durable is never moved past an event that has not been handled, unless an operator has skipped it.
//   - An event that only another running instance has a function for is left to that instance.
//   - Memory is bounded in bytes, whatever the backlog.
package handler
