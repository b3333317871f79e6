// Package lifecycle is a replica's state machine. It is told what has happened
// and decides what to do next; it does no I/O and reads no clock.
//
//	starting ⇄ standby ⇄ connecting ⇄ streaming
//	                         ⇅    ⇅
//	                disconnected  halted
//
// Streaming shows as behind while the source is behind its own primary.
// Any state leads to standby when the leadership is lost, and to stopping.
//
// A standby that loses its etcd session is starting again. A leader that does
// goes on as the acting leader, until the stream or etcd shows a successor.
//
// Invariants:
//   - A replica has at most one run, and starts one only while it leads.
//   - Only etcd makes a leader. A replica acts only on from a term of its own.
//   - A replica hands over or exits only after its run has ended. If that does not end, it resigns and gives up.
//   - A replica that cannot read what is stored does not campaign.
//
// The package's tests hold a seeded simulation of three replicas.
package lifecycle
