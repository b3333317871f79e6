package event

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// HeaderClock names the message header that takes the place of the commit time in an event's [Mark]. It holds
// microseconds since 1970 in decimal. Only the events of a transaction whose own time would not make marks grow have it.
const HeaderClock = "Binlogd-Clock"

// MarkSize is the length of every [Mark] that is not empty.
const MarkSize = 68

// Mark returns a change's place in the source's history, as ASCII that sorts as text.
//
// Marks grow among the events of one table. A change that is published again has a mark no greater than that of the
// table's last change before the repeat. So a consumer that keeps each table's greatest mark can tell what is new.
//
// id and committed are the event's ID and Time. clock is its header [HeaderClock], which is usually empty.
// The result is empty for a snapshot's read, and for arguments that are not an event's.
func Mark(id string, committed time.Time, clock string) string {
	// A change's id is "<gtid>/<table>/<n>", and ".<part>" follows if the change takes several messages.
	// Without GTIDs, the first field ends with the transaction's offset in place of its number.
	fields := strings.Split(id, "/")
	if len(fields) != 3 {
		return ""
	}
	gtid := fields[0]
	n, part, hasParts := strings.Cut(fields[2], ".")
	if !hasParts {
		part = "0"
	}
	if clock == "" {
		clock = strconv.FormatInt(committed.UnixMicro(), 10)
	}
	var numbers [4]uint64
	for i, text := range [...]string{clock, gtid[strings.LastIndexAny(gtid, ":-")+1:], n, part} {
		number, err := strconv.ParseUint(text, 10, 64)
		if err != nil {
			return ""
		}
		numbers[i] = number
	}
	mark := fmt.Sprintf("%020d-%020d-%020d-%05d", numbers[0], numbers[1], numbers[2], numbers[3])
	if len(mark) != MarkSize {
		return ""
	}
	return mark
}
