// Package snapshot publishes the rows that tables already hold, between the binlog's transactions.
//
// A table is read in chunks, in the order of a key, each with one plain SELECT:
//
//  1. A window opens, and from then on notes what the binlog does to the table.
//  2. Once the server shows everything that was published before, the chunk is read.
//  3. Once the binlog has been read up to everything that the SELECT can have
//     seen, the chunk is corrected by the window and published.
//
// The work has three parts:
//   - Planning (plan.go, outcome.go) checks a request, lists its tables and says how a snapshot ended.
//   - Reading (reader.go) is the goroutine that queries the source, through package scan. It starts with [Run].
//   - Merging is the [Merger], which both that goroutine and the binlog's call. It holds all the state that they
//     share, and uses no connection. binlog.go has the binlog's side, and merge.go and progress.go the reader's.
//
// Invariants:
//   - Each row is published as it is at that point of the stream, so a read never undoes a change.
//   - A chunk never splits a transaction, and a transaction never splits a chunk.
//   - The last record and the ids after it say exactly where to go on. A key that
//     must be read again is on record before any id takes the cursor past it.
//   - A snapshot that is in trouble waits, or gives up on a table. It never stops the live events.
package snapshot
