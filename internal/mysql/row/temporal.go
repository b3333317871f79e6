package row

import "time"

// Calendar is a date and a time of day, field by field. Unlike a time.Time it
// can hold the zero, partly zero and impossible dates that the servers store.
type Calendar uint64

// NewCalendar packs its arguments, which must be within the ranges of a DATETIME.
func NewCalendar(year, month, day, hour, minute, second, micro int) Calendar {
	return Calendar(year)<<46 | Calendar(month)<<42 | Calendar(day)<<37 |
		Calendar(hour)<<32 | Calendar(minute)<<26 | Calendar(second)<<20 | Calendar(micro)
}

// CalendarOf returns t in UTC, to the microsecond.
func CalendarOf(t time.Time) Calendar {
	t = t.UTC()
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	return NewCalendar(year, int(month), day, hour, minute, second, t.Nanosecond()/1000)
}

// Date returns the date. Any part of it may be zero.
func (c Calendar) Date() (year, month, day int) {
	return int(c >> 46), int(c >> 42 & 15), int(c >> 37 & 31)
}

// Clock returns the time of day.
func (c Calendar) Clock() (hour, minute, second, micro int) {
	return int(c >> 32 & 31), int(c >> 26 & 63), int(c >> 20 & 63), int(c & (1<<20 - 1))
}

// AppendDate appends the date as 2026-12-25.
func (c Calendar) AppendDate(dst []byte) []byte {
	year, month, day := c.Date()
	return append(dst, tens(year/100), ones(year/100), tens(year%100), ones(year), '-', tens(month), ones(month), '-', tens(day), ones(day))
}

// AppendDateTime appends the date, the separator and the time with scale fractional digits.
func (c Calendar) AppendDateTime(dst []byte, separator byte, scale int) []byte {
	hour, minute, second, micro := c.Clock()
	return appendClock(append(c.AppendDate(dst), separator), hour, minute, second, micro, scale)
}

// AppendTime appends a TIME as -838:59:59.000, with scale fractional digits.
func AppendTime(dst []byte, micros int64, scale int) []byte {
	if micros < 0 {
		dst = append(dst, '-')
		micros = -micros
	}
	seconds := int(micros / 1e6)
	hour := seconds / 3600
	if hour >= 100 {
		dst = append(dst, ones(hour/100))
	}
	return appendClock(dst, hour%100, seconds/60%60, seconds%60, int(micros%1e6), scale)
}

func appendClock(dst []byte, hour, minute, second, micro, scale int) []byte {
	dst = append(dst, tens(hour), ones(hour), ':', tens(minute), ones(minute), ':', tens(second), ones(second))
	if scale == 0 {
		return dst
	}
	a, b, c := micro/1e4, micro/100%100, micro%100
	dst = append(dst, '.', tens(a), ones(a), tens(b), ones(b), tens(c), ones(c))
	return dst[:len(dst)-6+scale]
}

func tens(n int) byte { return '0' + byte(n)/10 }
func ones(n int) byte { return '0' + byte(uint(n)%10) }

// A stored fraction has a byte for every two digits. This is its unit in microseconds, by size.
var fractionUnit = [4]uint64{0, 1e4, 1e2, 1}

func decodeTemporal(v *Value, t Type, raw []byte) (valid bool) {
	switch t {
	case TypeDate:
		n := int(littleEndian(raw))
		v.Kind, v.Num = Date, uint64(NewCalendar(n>>9, n>>5&15, n&31, 0, 0, 0, 0))
		return n>>9 <= 9999
	case TypeDateTime:
		const sign = 1 << 39
		c, valid := unpackDateTime(bigEndian(raw[:5])^sign, fraction(raw[5:]))
		v.Kind, v.Num = DateTime, uint64(c)
		return valid
	case TypeTimestamp:
		return setTimestamp(v, bigEndian(raw[:4]), fraction(raw[4:]))
	default:
		// Clock and fraction are one number, offset to sort as unsigned.
		n := int64(bigEndian(raw)) - 1<<(8*len(raw)-1)
		size := len(raw) - 3
		abs := uint64(max(n, -n))
		micros, valid := unpackTime(abs>>(8*size), abs&(1<<(8*size)-1)*fractionUnit[size], n < 0)
		v.Kind, v.Num = Time, uint64(micros)
		return valid
	}
}

func setTimestamp(v *Value, seconds, micro uint64) (valid bool) {
	v.Kind = Timestamp
	if seconds != 0 || micro != 0 {
		v.Num = uint64(CalendarOf(time.Unix(int64(seconds), int64(micro)*1000)))
	}
	return micro < 1e6
}

func fraction(raw []byte) uint64 { return bigEndian(raw) * fractionUnit[len(raw)] }

// unpackDateTime reads the bit fields that DATETIME columns and JSON documents share.
func unpackDateTime(n, micro uint64) (c Calendar, valid bool) {
	months := int(n >> 22)
	c = NewCalendar(months/13, months%13, int(n>>17&31), int(n>>12&31), int(n>>6&63), int(n&63), int(micro))
	return c, n>>22 < 10000*13 && micro < 1e6
}

// unpackTime does the same for TIME.
func unpackTime(n, micro uint64, negative bool) (micros int64, valid bool) {
	hour, minute, second := n>>12, n>>6&63, n&63
	micros = int64((hour*3600+minute*60+second)*1e6 + micro)
	if negative {
		micros = -micros
	}
	return micros, hour <= 838 && minute < 60 && second < 60 && micro < 1e6
}
