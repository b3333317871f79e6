// Package binlog turns a server's binlog events into committed transactions on the selected tables.
//
// A [Reader] returns one [Step] at a time. Most steps are whole transactions. A [Scanner] only finds where files and
// transactions begin.
//
// Invariants:
//   - No change is handed out before its transaction is known to have committed. Until then it waits in a spool.
//   - Memory does not grow with a transaction's size, or with the number of tables. What does not fit goes to disk.
//   - An event that may hold a change, and that cannot be read, is a halt. Only an operator's order skips it.
//
// The rows of an XA transaction are logged at its prepare, and published at its commit. So a run that starts while one
// is open reads the binlog again from before that prepare, and hands out only what is still needed.
package binlog
