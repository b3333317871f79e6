package row

import (
	"fmt"
	"time"
)

// A table keeps the format of times from before MySQL 5.6 until it is rebuilt, and MariaDB makes new ones under
// mysql56_temporal_format=OFF. MySQL's have no fraction. MariaDB logs the same codes with or without one, and only the
// table's definition says how many digits it has, and so how long a value is.

// oldTemporalSize returns the bytes of a value, for a scale from 0 to 6.
func oldTemporalSize(t Type, scale int) int {
	switch t {
	case TypeTime:
		return [...]int{3, 4, 4, 5, 5, 5, 6}[scale]
	case TypeDateTime:
		return [...]int{8, 6, 6, 7, 7, 7, 8}[scale]
	default:
		return 4 + (scale+1)/2
	}
}

func (c *LoggedColumn) oldTemporal(t Type) {
	c.Type = t
	c.OldTemporal = true
}

// bindOldTemporal completes the layout.
func (f *field) bindOldTemporal(def ColumnDefinition, d Dialect) error {
	if d.MariaDB {
		if !def.HasScale || def.Scale < 0 || def.Scale > 6 {
			return fmt.Errorf("%w: rebuild the table with ALTER TABLE ... FORCE (on MariaDB, with mysql56_temporal_format=ON); %s",
				ErrNoScale, excludeRemedy)
		}
		f.Scale = def.Scale
	}
	f.size = oldTemporalSize(f.Type, f.Scale)
	return nil
}

// decodeOldTemporal reads a value without a fraction. A DATETIME or TIME is the number that its digits spell.
func decodeOldTemporal(v *Value, t Type, raw []byte) (valid bool) {
	n := littleEndian(raw)
	switch t {
	case TypeTimestamp:
		return setTimestamp(v, n, 0)
	case TypeDateTime:
		year, month, day := n/1e10, n/1e8%100, n/1e6%100
		hour, minute, second := n/1e4%100, n/100%100, n%100
		v.Kind, v.Num = DateTime, uint64(NewCalendar(int(year), int(month), int(day), int(hour), int(minute), int(second), 0))
		return year <= 9999 && month <= 12 && day <= 31 && hour < 24 && minute < 60 && second < 60
	default:
		signed := int64(n<<40) >> 40
		digits := uint64(max(signed, -signed))
		hour, minute, second := digits/1e4, digits/100%100, digits%100
		micros, valid := unpackTime(hour<<12|minute<<6|second, 0, signed < 0)
		v.Kind, v.Num = Time, uint64(micros)
		return valid && minute < 60 && second < 60
	}
}

// decodeOldFractional reads a value of MariaDB's that has a fraction. It counts in units of its last digit.
func decodeOldFractional(v *Value, t Type, scale int, raw []byte) (valid bool) {
	unit := [...]uint64{1e6, 1e5, 1e4, 1e3, 100, 10, 1}[scale]
	switch t {
	case TypeTimestamp:
		return setTimestamp(v, bigEndian(raw[:4]), bigEndian(raw[4:])*unit)
	case TypeDateTime:
		micros := bigEndian(raw) * unit
		seconds := micros / 1e6
		days := seconds / 86400 // as if a month had 32 of them, and a year 13 months
		year, month, day := days/32/13, days/32%13, days%32
		hour, minute, second := seconds/3600%24, seconds/60%60, seconds%60
		v.Kind, v.Num = DateTime, uint64(NewCalendar(int(year), int(month), int(day), int(hour), int(minute), int(second), int(micros%1e6)))
		return year <= 9999
	default:
		const zero = int64(839 * time.Hour / time.Microsecond) // added so that no stored value is negative
		micros := int64(bigEndian(raw)*unit) - zero
		v.Kind, v.Num = Time, uint64(micros)
		return -zero < micros && micros < zero
	}
}
