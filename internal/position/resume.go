package position

// StoredEvent is what the headers of an event in the stream say about it.
type StoredEvent struct {
	ID ID
	// Commit is set on the last event of a transaction.
	Commit bool
	// Witness is the text from [Witness.AppendHeader]. Only the first event of a transaction has it.
	Witness string
	// Clock is the text from [Tick.AppendHeader].
	Clock string
}

// Advance is the resume rule. It moves p over one event that is in the stream.
//
// A new leader takes the position from the stream's last record, and calls Advance for each event after that
// record. The result covers exactly what consumers have, wherever the old leader stopped.
func (p *Position) Advance(e StoredEvent) {
	if w, committed, ok := parseWitness(e.Witness, e.ID.GTID, p.Place); ok {
		p.Witnessed(w)
		p.Clock.Published(parseTick(e.Clock, e.ID.GTID, committed))
	}
	if e.Commit {
		p.Finish(e.ID.GTID)
	} else {
		p.Published(e.ID)
	}
}
