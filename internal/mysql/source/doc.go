// Package source talks to MySQL and MariaDB. It inspects servers, chooses one that can go on from a position, and
// reads that one's binlog events.
//
// A run uses it in this order: [Connect] chooses a server, [Server.Fit] compares its GTIDs with the position,
// [Server.Recognise] makes sure that they name the same transactions, and [Conn.Dump] starts the binlog.
//
// Invariants:
//   - It never writes to the source, and streaming needs only the two replication grants.
//   - The connection that is inspected is the one that is streamed from, because an address can lead to another server
//     each time.
//   - A server that lacks anything that was published, or has purged anything that was not, is never read.
package source
