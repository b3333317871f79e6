package scan

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/binlogd/binlogd/internal/mysql/row"
)

var (
	numberPattern = regexp.MustCompile(`^-?\d+(\.\d+)?([eE][+-]?\d+)?$`)
	timePattern   = regexp.MustCompile(`^-?\d{1,3}:[0-5]\d:[0-5]\d(\.\d{1,6})?$`)
)

// literal writes a value of the column as SQL that compares as the index does.
// If stored is set, text is in the column's own character set, which loses nothing. Otherwise it is in UTF-8.
func (c *column) literal(v row.Value, stored bool) (string, error) {
	switch c.Type {
	case row.TypeFloat:
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(v.Num))), 'e', -1, 64), nil
	case row.TypeDouble:
		return strconv.FormatFloat(math.Float64frombits(v.Num), 'e', -1, 64), nil
	case row.TypeDecimal:
		if !numberPattern.Match(v.Bytes) {
			return "", errToken
		}
		return string(v.Bytes), nil
	case row.TypeDate:
		return "'" + string(row.Calendar(v.Num).AppendDate(nil)) + "'", nil
	case row.TypeDateTime, row.TypeTimestamp:
		return "'" + string(row.Calendar(v.Num).AppendDateTime(nil, ' ', 6)) + "'", nil
	case row.TypeTime:
		return timeLiteral(string(row.AppendTime(nil, int64(v.Num), 6))), nil
	case row.TypeChar, row.TypeVarChar, row.TypeText:
		if stored {
			return fmt.Sprintf("_%s x'%x' COLLATE %s", c.charsetName, v.Bytes, quoteName(c.collation)), nil
		}
		return c.textLiteral(string(v.Bytes)), nil
	case row.TypeBinary, row.TypeVarBinary, row.TypeBlob:
		return c.binaryLiteral(v.Bytes), nil
	case row.TypeJSON, row.TypeGeometry, row.TypeVector:
		return "", Refuse("its key holds column %q, whose type cannot be ordered; add another unique key", c.Name)
	case row.TypeYear, row.TypeBit, row.TypeEnum, row.TypeSet: // labels are ordered by their numbers
		return strconv.FormatUint(v.Num, 10), nil
	default:
		if c.Unsigned {
			return strconv.FormatUint(v.Num, 10), nil
		}
		return strconv.FormatInt(int64(v.Num), 10), nil
	}
}

func (c *column) textLiteral(text string) string {
	return fmt.Sprintf("CONVERT(_utf8mb4 x'%x' USING %s) COLLATE %s", text, c.charsetName, quoteName(c.collation))
}

func (c *column) binaryLiteral(b []byte) string {
	if packedSize(c.sqlType) > 0 {
		return fmt.Sprintf("CAST(x'%x' AS %s)", b, c.sqlType)
	}
	return fmt.Sprintf("x'%x'", b)
}

// timeLiteral is cast because a TIME would otherwise be compared as text.
func timeLiteral(text string) string { return "CAST('" + text + "' AS TIME(6))" }

// bound is like literal, for a value that a person has written as events write it. It checks the value, because the
// servers would quietly take a wrong one for zero or NULL. Its error says what was expected.
func (c *column) bound(text string) (string, error) {
	switch c.Type {
	case row.TypeChar, row.TypeVarChar, row.TypeText, row.TypeEnum, row.TypeSet:
		return c.textLiteral(text), nil
	case row.TypeBinary, row.TypeVarBinary, row.TypeBlob:
		b, err := c.boundBytes(text)
		return c.binaryLiteral(b), err
	case row.TypeDate, row.TypeDateTime, row.TypeTimestamp:
		for _, layout := range []string{time.DateOnly, time.DateTime, time.DateTime + "Z07:00"} {
			if at, err := time.Parse(layout, strings.Replace(text, "T", " ", 1)); err == nil {
				return at.UTC().Format("'2006-01-02 15:04:05.000000'"), nil
			}
		}
		return "", errors.New("a date such as 2026-12-25 or 2026-12-25T16:56:49")
	case row.TypeTime:
		if !timePattern.MatchString(text) {
			return "", errors.New("a time such as 16:56:49")
		}
		return timeLiteral(text), nil
	default:
		if !numberPattern.MatchString(text) {
			return "", errors.New("a number")
		}
		return text, nil
	}
}

func (c *column) boundBytes(text string) ([]byte, error) {
	if id, err := uuid.Parse(text); err == nil && c.Length == len(id) && strings.Contains(text, "-") {
		return id[:], nil
	}
	size := packedSize(c.sqlType)
	b, err := base64.StdEncoding.DecodeString(text)
	if addr, notAddr := netip.ParseAddr(text); notAddr == nil && size > 0 {
		b, err = addr.AsSlice(), nil
	}
	if err != nil || size > 0 && len(b) != size {
		return nil, errors.New("its bytes in base64, or a UUID or address if it holds those")
	}
	return b, nil
}
