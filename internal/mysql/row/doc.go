// Package row decodes the table maps and row images of a binlog into typed values. It does no I/O.
//
// Reading a table's rows takes three steps:
//
//  1. [ParseTableMap] gives what the server logged: the types, and whatever optional metadata came with them.
//  2. [TableMap.Bind] joins that with a [Definition], which has the names, signs, character sets, labels and key.
//  3. [Rows] decodes rows events under the resulting [Table].
//
// [ParseTable] takes the first two steps, with the definition that the table map itself holds.
//
// Invariants:
//   - A row is read under the definition that it was written under. Nothing here looks at the server's present schema.
//   - Bytes that cannot be read with certainty give an error, and never a guess.
//   - An error names the table, the column, the cause and a remedy. It never holds a value.
//
// CONTRIBUTING.md lists what a new column type needs.
package row
