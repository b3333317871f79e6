// Package scan reads the rows that a table holds, a chunk at a time and in the order of a key.
//
// [Describe] looks a [Table] up and chooses the key. The table then writes the queries, and a [Chunk] holds the rows
// of one. A key is passed around as a token (see [Tokens]), which is how it stands in ids and records.
//
// Invariants:
//   - A row has the same values, byte for byte, as package row would decode from the binlog.
//   - Reading is a plain SELECT. It takes no locks, and keeps no transaction open between chunks.
//   - Only the server orders keys, since that depends on collations. Here they are only tested for equality.
//   - A chunk is bounded in bytes, apart from its last row.
//   - The values of a hidden key appear in no token and no error.
//
// An error for which [IsRefusal] is true means that the table cannot be read. After any other, it is worth trying again.
package scan
