// Package definitions follows the tables' definitions through the binlog, for the rows that are logged without them.
//
// A [Tracker] has two sources, and depends on neither alone. It follows DDL, and it reads the server's catalogue.
// What the catalogue says now holds for an earlier place only if no statement since then touches the table, so the
// tracker looks ahead in the binlog to prove that.
//
// What it learns goes into a [Log] in NATS. A lineage is one unbroken following of the binlog: a base with every
// definition, and then the changes. A position names its lineage, and so has its definitions.
//
// Invariants:
//   - The log has a transaction's changes before any position covers that transaction.
//   - A row is read only under a definition that fits its table map. If two fit and nothing tells which holds, that is a halt.
//   - No statement is a halt by itself. One that is not understood makes its tables unknown.
//   - The log only spares halts. Without it, a run begins again from the catalogue.
package definitions
