package binlog

// offsets restores the high bits of the offsets in one binlog file. An event's header has only the low 32, and one
// large transaction can take a file past 4 GiB.
//
// It goes by the bytes that have been read. If the server skips several gigabytes, the result is too small by a
// multiple of 4 GiB. It is never too large, which would make the file look as if it had been cut short.
type offsets struct {
	// read is the last offset that was restored, plus the sizes of the events since.
	read uint64
}

// pass counts an event that the server has sent.
func (o *offsets) pass(e event) {
	if e.kind != heartbeatEvent && e.kind != heartbeatV2Event {
		o.read += uint64(e.size)
	}
}

// end returns the offset that follows the last event, given its low bits. A server logs zero for none.
func (o *offsets) end(low uint32) uint64 {
	if low == 0 {
		return 0
	}
	// A server also sends a few events that are not in the file, so read can be slightly too large.
	const slack = 1 << 28
	least := o.read - min(o.read, slack)
	o.read = least + uint64(low-uint32(least))
	return o.read
}

// start returns the offset of the last event, or zero if it has none.
func (o *offsets) start(e event) uint64 {
	end := o.end(e.end)
	return end - min(end, uint64(e.size))
}
