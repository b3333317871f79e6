package writer

import (
	"context"

	"github.com/binlogd/binlogd/internal/position"
)

// StoreContact records when an environment without a position first reached its source, in the stream and in etcd.
// The run is not fenced by it, since it may yet fail without getting anywhere.
func (w *Writer) StoreContact(ctx context.Context, contact *position.Contact) error {
	if err := w.confirm(ctx); err != nil {
		return err
	}
	w.record.Contact = contact
	if err := w.writeRecord(ctx); err != nil {
		return err
	}
	return w.saveCheckpoint(ctx)
}

// dropContact is called once the record has a position. That is urgent, since a halt on the first transaction needs it.
func (w *Writer) dropContact() {
	if w.record.Contact != nil {
		w.record.Contact = nil
		w.unrecorded.urgent = true
	}
}
