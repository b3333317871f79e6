package pipeline

import (
	"bytes"
	"io"
)

// object is an event on its way to the object store.
type object struct {
	name string
	data []byte
}

func (o *object) size() int { return len(o.data) }

func (o *object) reader() io.Reader { return bytes.NewReader(o.data) }

// release frees what the object holds. It may be called again.
func (o *object) release() { o.data = nil }
