// Package record defines what binlogd stores for its successors, and works out from it where a run starts.
// It does no I/O.
//
// A [Record] is a message in the stream. It holds the position, the operators' orders and the snapshots' progress.
// A [Checkpoint] is etcd's copy of a record. [Resume] reads both.
//
// Invariants:
//   - The stream decides. etcd's copy serves only when the stream holds no record.
//   - A record and the ids of the events after it say exactly what is published.
//   - Stored formats change only by adding. A value has the lowest format version whose readers get it right,
//     so a rollback works whenever it safely can.
package record
