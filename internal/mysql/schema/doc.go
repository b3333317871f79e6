// Package schema knows what a table map leaves out unless the server logs full row metadata: names, signs,
// character sets, labels and the key. It reads them from CREATE TABLE, and follows them through DDL. It does no I/O.
//
// Its reader knows columns, keys and character sets, and steps over expressions and options. It does not check what
// the server has already accepted.
//
// Invariants:
//   - [Table.Definition] gives what the server logs under binlog_row_metadata = FULL, or an error.
//   - [State.Follow] never fails and never guesses. What it does not understand makes only the tables that the statement names unknown.
//   - A label that may not be the server's own is marked, and no row is read with it.
//   - A [Table] is never changed once it is returned. Its JSON is stored for ever, so fields are only ever added.
package schema
