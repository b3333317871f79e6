package pipeline

import (
	"bytes"
	"io"
	"os"

	"github.com/binlogd/binlogd/internal/mysql/binlog"
)

// objectMemory is how much of an event is held in memory, unless a message can be larger.
const objectMemory = 4 << 20

// object is a [writer.Object]. Its first onDisk bytes are in file, and the rest in data.
type object struct {
	name   string
	file   *os.File
	onDisk int
	data   []byte
}

func (o *object) Name() string { return o.name }

func (o *object) Size() int { return o.onDisk + len(o.data) }

func (o *object) Reader() io.Reader {
	if o.file == nil {
		return bytes.NewReader(o.data)
	}
	return io.MultiReader(io.NewSectionReader(o.file, 0, int64(o.onDisk)), bytes.NewReader(o.data))
}

func (o *object) Release() {
	if o.file != nil {
		_ = o.file.Close() // nothing in it is needed any more
	}
	o.file, o.data = nil, nil
}

// spill adds to the part on disk. Of an event that is over the limit it only keeps count.
func (o *object) spill(dir string, data []byte) (err error) {
	o.onDisk += len(data)
	if o.onDisk > maxEvent {
		return nil
	}
	if o.file == nil {
		o.file, err = binlog.TempFile(dir)
	}
	if err == nil {
		_, err = o.file.Write(data)
	}
	if err != nil {
		return binlog.DiskError("a large row", err)
	}
	return nil
}
