// Package position says how much of a source's binlog is in the stream. It does no I/O.
//
// A [Position] covers whole transactions by their GTIDs, and counts the published changes of a transaction that is
// only partly in the stream. Each event has an [ID] that says which change it is, so the ids of the events after a
// position are enough to bring it up to date. That is the resume rule, [Position.Advance].
//
// Without GTIDs, a transaction is named by where it begins in the binlog of the server in [Position.Place].
//
// Invariants:
//   - A position covers only what JetStream has acknowledged.
//   - An id depends on the binlog alone. The settings cannot change it, and with GTIDs nor can the server that is read.
//   - A position is used only on a server that is shown to have the same history. A [Witness] is the evidence.
//   - A transaction that is published for the first time has a greater [Tick] than all before it.
//
// Positions are stored as JSON, so the names in their tags never change. Package record stores them.
package position
