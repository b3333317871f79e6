// Package writer decides what one run writes to the stream, and when.
//
// It does no I/O of its own, starts no goroutine and reads no clock. It reaches the stream through a [Log] and etcd
// through a [Term]. So the simulation in package lifecycle runs this very code against faulty servers.
//
// A run has four stages:
//
//  1. Resume. Read the end of the stream, and work out the position from it.
//  2. Fence. Confirm the term with etcd unless the last record is this process's own, and append a record. See [Writer.Fence].
//  3. Write. Append batches of events, with a record now and then. See [Writer.Write].
//  4. Finish. Append a last record, if the servers still allow it.
//
// Invariants:
//   - etcd decides who should write, and the stream decides who does. Every message names the sequence that it
//     follows, so the stream refuses all writers but the one that appended last.
//   - The position moves over a batch only after the stream has acknowledged all of it.
//   - Whatever the ids of events cannot tell a successor is put on record before the next event.
//   - Nothing is retried. An error ends the run, and the next one starts from the stream.
package writer
