package definitions

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"hash/crc32"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/binlogd/binlogd/internal/mysql/wire"
	"github.com/binlogd/binlogd/internal/testbed/rig"
)

// The layout of a binlog event, on a server that logs checksums.
const (
	typeOffset   = 4
	sizeOffset   = 9
	flagsOffset  = 17
	headerSize   = 19
	checksumSize = 4
	// tableIDSize covers a table map's id and flags.
	tableIDSize = 8

	queryEvent    = 2
	tableMapEvent = 19
)

// The sections of optional metadata that each value of binlog_row_metadata leaves in a table map.
var (
	noLog []byte
	// minimal has the signs, both forms of character sets, the spatial types and the dimensions of vectors.
	minimal = []byte{1, 2, 3, 7, 13}
)

// proxy changes the binlog events of one type on their way from a server. It mends their sizes and checksums, and leaves
// their end offsets alone, so positions mean the same on both sides of it.
type proxy struct {
	url       string
	eventType byte
	// change takes an event without its checksum.
	change func(event []byte) []byte
	// changed counts the events that came out different.
	changed atomic.Int64
}

func newProxy(t rig.T, server *rig.MySQLServer, eventType byte, change func(event []byte) []byte) *proxy {
	addr := rig.Addr(t)
	p := &proxy{url: rig.SourceURL(addr), eventType: eventType, change: change}
	rig.Serve(t, addr, func(client net.Conn) { p.serve(t.Context(), client, server.Addr) })
	return p
}

// newStripper makes a server with FULL row metadata look like one that logs only some sections.
func newStripper(t rig.T, server *rig.MySQLServer, kept []byte) *proxy {
	const start = headerSize + tableIDSize
	return newProxy(t, server, tableMapEvent, func(e []byte) []byte { return slices.Concat(e[:start], withSections(e[start:], kept)) })
}

func (p *proxy) serve(ctx context.Context, client net.Conn, target string) {
	const binlogDump, binlogDumpGTID = 0x12, 0x1e
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", target)
	if err != nil {
		return
	}
	hangUp := func() {
		_ = client.Close()
		_ = server.Close()
	}
	defer context.AfterFunc(ctx, hangUp)()
	var dumping atomic.Bool
	var wg sync.WaitGroup
	wg.Go(func() {
		defer hangUp()
		relay(server, client, func(sequence byte, payload []byte) []byte {
			if sequence == 0 && len(payload) > 0 && (payload[0] == binlogDump || payload[0] == binlogDumpGTID) {
				dumping.Store(true)
			}
			return payload
		})
	})
	relay(client, server, func(_ byte, payload []byte) []byte {
		if dumping.Load() && len(payload) > headerSize && payload[0] == 0 && payload[1+typeOffset] == p.eventType {
			return append([]byte{0}, p.rewrite(payload[1:len(payload)-checksumSize])...)
		}
		return payload
	})
	hangUp()
	wg.Wait()
}

// relay copies packets of the client protocol through change, until either side fails. No event here takes several packets.
func relay(to io.Writer, from io.Reader, change func(sequence byte, payload []byte) []byte) {
	r := bufio.NewReader(from)
	for {
		var header [4]byte
		if _, err := io.ReadFull(r, header[:]); err != nil {
			return
		}
		sequence := header[3]
		payload := make([]byte, binary.LittleEndian.Uint32(header[:])&0xffffff)
		if _, err := io.ReadFull(r, payload); err != nil {
			return
		}
		payload = change(sequence, payload)
		binary.LittleEndian.PutUint32(header[:], uint32(sequence)<<24|uint32(len(payload)))
		if _, err := to.Write(append(header[:], payload...)); err != nil {
			return
		}
	}
}

func (p *proxy) rewrite(event []byte) []byte {
	changed := p.change(event)
	if !bytes.Equal(changed, event) {
		p.changed.Add(1)
	}
	binary.LittleEndian.PutUint32(changed[sizeOffset:], uint32(len(changed)+checksumSize))
	return binary.LittleEndian.AppendUint32(changed, crc32.ChecksumIEEE(changed))
}

// withSections returns a table map's body with only some sections of its optional metadata.
func withSections(tableMap, kept []byte) []byte {
	r := wire.NewReader(tableMap)
	r.Skip(int(r.Byte()) + 1) // the database
	r.Skip(int(r.Byte()) + 1) // the table
	columns := int(r.Packed())
	r.Skip(columns)           // their types
	r.Skip(int(r.Packed()))   // their lengths
	r.Skip((columns + 7) / 8) // which may be NULL
	short := slices.Clone(tableMap[:len(tableMap)-r.Len()])
	for r.Len() > 0 {
		start := len(tableMap) - r.Len()
		id := r.Byte()
		r.Skip(int(r.Packed()))
		if slices.Contains(kept, id) {
			short = append(short, tableMap[start:len(tableMap)-r.Len()]...)
		}
	}
	return short
}
