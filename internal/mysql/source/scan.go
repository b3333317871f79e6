package source

import (
	"bytes"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/binlogd/binlogd/internal/fault"
)

// errScanned keeps the client from looking for rows that have been read already.
var errScanned = errors.New("all rows have been read")

// Scan runs a query and calls each for every row as it arrives. The values are
// reused. After an error from each, only Close may be called on c.
func (c *Conn) Scan(sql string, each func([]mysql.FieldValue) error) error {
	// The client would double its buffer up to the size of a huge row, so it is left to read only the columns.
	err := c.client.ExecuteSelectStreaming(sql, new(mysql.Result), each, func(result *mysql.Result) error {
		return c.scanRows(result.Fields, each)
	})
	if err != nil && !errors.Is(err, errScanned) {
		return fault.Unreachable(fault.Source, fmt.Errorf("query %s: %w", c.Addr, err))
	}
	return nil
}

func (c *Conn) scanRows(columns []*mysql.Field, each func([]mysql.FieldValue) error) error {
	var buffer packetBuffer
	var values []mysql.FieldValue
	for {
		if err := c.client.ReadPacketTo(&buffer); err != nil {
			return err
		}
		packet := buffer.take()
		switch {
		case len(packet) == 0:
			return errors.New("the server sent an empty row")
		case packet[0] == mysql.EOF_HEADER && len(packet) < mysql.MaxPayloadLen: // a row that begins so is longer
			return errScanned
		case packet[0] == mysql.ERR_HEADER:
			return c.client.HandleErrorPacket(packet)
		}
		var err error
		values, err = mysql.RowData(packet).ParseText(columns, values)
		if err != nil {
			return err
		}
		if err := each(values); err != nil {
			return err
		}
	}
}

// packetBuffer gathers a packet of unknown size in blocks, so that it never holds more than twice that.
type packetBuffer struct {
	full [][]byte
	last []byte
}

func (b *packetBuffer) Write(p []byte) (int, error) {
	const block = 4 << 20
	if len(b.last)+len(p) > block {
		b.full, b.last = append(b.full, b.last), make([]byte, 0, block)
	}
	b.last = append(b.last, p...)
	return len(p), nil
}

// take returns the packet, which is valid until the next Write.
func (b *packetBuffer) take() []byte {
	packet := b.last
	b.last = b.last[:0]
	if len(b.full) == 0 {
		return packet
	}
	packet = bytes.Join(append(b.full, packet), nil)
	b.full = nil
	debug.FreeOSMemory() // the blocks would stay beside the copies that are about to be made
	return packet
}
