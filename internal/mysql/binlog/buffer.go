package binlog

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"github.com/binlogd/binlogd/internal/fault"
)

const (
	// spoolMemory is how much of a transaction is held in memory.
	spoolMemory = 4 << 20
	// heldMemory is the same for all prepared XA transactions together.
	heldMemory = 4 << 20
	blockSize  = 64 << 10
)

// TempFile returns a file in dir that has no name, so that the rows in it cannot outlive the process.
func TempFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "binlogd-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		_ = file.Close() // it is empty
		return nil, err
	}
	return file, nil
}

// DiskError makes a halt of a failure in spool_dir. A standby, with a disk of its own, may get past it.
func DiskError(what string, err error) error {
	err = fmt.Errorf("hold %s on disk: %w; set spool_dir to a writable directory with room for it", what, err)
	return &fault.Error{Component: fault.Decode, Halt: true, Local: true, Err: err}
}

func diskError(err error) error { return DiskError("a large transaction", err) }

// blockFile allocates the blocks of one file, so that any number of open transactions take one descriptor.
type blockFile struct {
	dir  string
	file *os.File // nil while no block is used
	used []bool
	free int // all blocks before this one are used
	held int // bytes that detached buffers have in memory
	in   *bufio.Reader
}

// allocate takes the first free block, which lets the file shrink as soon as it can.
func (s *blockFile) allocate() (block uint32, err error) {
	if s.file == nil {
		s.file, err = TempFile(s.dir)
		if err != nil {
			return 0, err
		}
	}
	for s.free < len(s.used) && s.used[s.free] {
		s.free++
	}
	if s.free == len(s.used) {
		s.used = append(s.used, false)
	}
	s.used[s.free] = true
	return uint32(s.free), nil
}

func (s *blockFile) release(blocks []uint32) {
	for _, block := range blocks {
		s.used[block] = false
		s.free = min(s.free, int(block))
	}
	end := len(s.used)
	for end > 0 && !s.used[end-1] {
		end--
	}
	if end == 0 {
		_ = s.file.Close() // nothing in it is needed any more
		s.file = nil
	} else if end < len(s.used) {
		_ = s.file.Truncate(int64(end) * blockSize) // a failure only leaves it larger
	}
	s.used = s.used[:end]
}

// spillBuffer holds bytes that are added and removed at the end. The first onDisk of them are in blocks of a file,
// and the rest are in buf.
type spillBuffer struct {
	store  *blockFile
	blocks []uint32
	onDisk int64
	buf    []byte
	held   int // its part of store.held
}

func (b *spillBuffer) size() int64 { return b.onDisk + int64(len(b.buf)) }

// write appends data. What one call writes is either all on disk or all in memory.
func (b *spillBuffer) write(data []byte) error {
	if len(b.buf)+len(data) > spoolMemory {
		return b.spill(data)
	}
	b.buf = append(b.buf, data...)
	return nil
}

// spill moves the buffer to disk, and more after it.
func (b *spillBuffer) spill(more []byte) error {
	for _, data := range [][]byte{b.buf, more} {
		for len(data) > 0 {
			if b.onDisk == int64(len(b.blocks))*blockSize {
				block, err := b.store.allocate()
				if err != nil {
					return diskError(err)
				}
				b.blocks = append(b.blocks, block)
			}
			at, n := b.locate(b.onDisk, len(data))
			if _, err := b.store.file.WriteAt(data[:n], at); err != nil {
				return diskError(err)
			}
			b.onDisk += int64(n)
			data = data[n:]
		}
	}
	b.buf = b.buf[:0]
	return nil
}

// locate returns where an offset is in the file, and how many of size bytes are in the same block.
func (b *spillBuffer) locate(offset int64, size int) (at int64, n int) {
	within := offset % blockSize
	return int64(b.blocks[offset/blockSize])*blockSize + within, min(size, int(blockSize-within))
}

// ReadAt reads from the part on disk, which must hold all that is asked for.
func (b *spillBuffer) ReadAt(p []byte, offset int64) (read int, err error) {
	for read < len(p) && err == nil {
		at, n := b.locate(offset+int64(read), len(p)-read)
		n, err = b.store.file.ReadAt(p[read:read+n], at)
		read += n
	}
	return read, err
}

// before returns the n bytes that precede end, all of which came from one write.
func (b *spillBuffer) before(end int64, n int) ([]byte, error) {
	start := end - int64(n)
	if start >= b.onDisk {
		return b.buf[start-b.onDisk:][:n], nil
	}
	data := make([]byte, n)
	if _, err := b.ReadAt(data, start); err != nil {
		return nil, diskError(err)
	}
	return data, nil
}

// reader reads the part on disk, until another spillBuffer of the store is read.
func (b *spillBuffer) reader() *bufio.Reader {
	if b.store.in == nil {
		b.store.in = bufio.NewReaderSize(nil, 256<<10)
	}
	b.store.in.Reset(io.NewSectionReader(b, 0, b.onDisk))
	return b.store.in
}

// secondReader is reader for use while that one is.
func (b *spillBuffer) secondReader() *bufio.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(b, 0, b.onDisk), 256<<10)
}

func (b *spillBuffer) truncate(n int64) {
	b.onDisk = min(b.onDisk, n)
	b.buf = b.buf[:n-b.onDisk]
	if keep := int((b.onDisk + blockSize - 1) / blockSize); keep < len(b.blocks) {
		b.store.release(b.blocks[keep:])
		b.blocks = b.blocks[:keep]
	}
}

func (b *spillBuffer) reset() {
	b.truncate(0)
	if b.held > 0 {
		b.store.held -= b.held
		b.held = 0
	}
}

// detach moves the contents to a new spillBuffer, which has them on disk unless heldMemory has room.
func (b *spillBuffer) detach() (spillBuffer, error) {
	if b.size() == 0 {
		return spillBuffer{}, nil
	}
	if b.store.held+len(b.buf) > heldMemory {
		if err := b.spill(nil); err != nil {
			return spillBuffer{}, err
		}
	}
	held := spillBuffer{store: b.store, blocks: b.blocks, onDisk: b.onDisk, held: len(b.buf)}
	held.buf = append(held.buf, b.buf...)
	b.store.held += held.held
	*b = spillBuffer{store: b.store, buf: b.buf[:0]}
	return held, nil
}
