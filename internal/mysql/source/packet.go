package source

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// Dump is a stream of binlog events.
type Dump struct {
	conn *Conn
	in   *bufio.Reader
	// used is how much of in the last event still occupies.
	used int
	// left is the unread part of the packet, and continued is set if the event goes on in another.
	left      int
	continued bool
}

// readBuffer holds most events whole, so that they are never copied.
const readBuffer = 256 << 10

// Next implements binlog.Events.
func (d *Dump) Next() (start []byte, rest io.Reader, err error) {
	packet, err := d.packet()
	switch {
	case err != nil:
	case len(packet) > 0 && packet[0] == mysql.OK_HEADER:
		if socket := d.conn.socket; socket.grace > 0 && endsScan(packet[1:]) {
			socket.grace = 0
		}
		if d.left > 0 {
			rest = remainder{d}
		}
		return packet[1:], rest, nil
	case len(packet) > 3 && packet[0] == mysql.ERR_HEADER:
		err = d.conn.client.HandleErrorPacket(slices.Clone(packet))
	default:
		err = errEnd
	}
	return nil, nil, d.conn.dumpError(err)
}

const packetHeader = 4

// packet reads in place what go-mysql would copy twice and allocate for. Of a long packet it reads only the start.
func (d *Dump) packet() ([]byte, error) {
	if d.left > 0 || d.continued {
		if _, err := io.Copy(io.Discard, remainder{d}); err != nil {
			return nil, err
		}
	}
	if err := d.header(); err != nil {
		return nil, err
	}
	size := d.left
	if size > readBuffer {
		size = readBuffer / 2 // so that the checksum is all in the rest
	}
	start, err := d.in.Peek(size)
	d.used, d.left = len(start), d.left-len(start)
	return start, err
}

func (d *Dump) header() error {
	_, _ = d.in.Discard(d.used) // those are buffered
	d.used = 0
	header, err := d.in.Peek(packetHeader)
	if err != nil {
		return err
	}
	d.left = int(binary.LittleEndian.Uint32(header) & 0xffffff)
	d.continued = d.left == mysql.MaxPayloadLen
	_, err = d.in.Discard(packetHeader)
	return err
}

// remainder reads the rest of an event, across packets.
type remainder struct{ *Dump }

func (r remainder) Read(p []byte) (n int, err error) {
	for r.left == 0 && err == nil {
		if !r.continued {
			return 0, io.EOF
		}
		err = r.header()
	}
	if err == nil {
		_, _ = r.in.Discard(r.used)
		n, err = r.in.Read(p[:min(len(p), r.left)])
		r.used, r.left = 0, r.left-n
	}
	if err != nil {
		return n, r.conn.dumpError(err)
	}
	return n, nil
}
