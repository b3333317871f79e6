package history

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math/big"
	"math/bits"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/google/uuid"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// The limits of MySQL's types.
const (
	mostDecimals = 30
	mostFraction = 6
	mostBinary   = 255
)

// A value is one column of a key as a person gave it. Events do not tell a column's type,
// so it holds every way in which some type and format would write that value.
type value struct {
	texts map[string]bool // of JSON strings
	bare  map[string]bool // JSON numbers, true, false and null
	// folded is what is left of each reading under a collation that ignores case, accents and trailing spaces.
	folded [][]byte
}

func newValue(given string, hashKey []byte) value {
	v := value{texts: map[string]bool{}, bare: map[string]bool{}}
	for _, reading := range readings(given) {
		v.add(reading, hashKey)
	}
	return v
}

// readings returns a text as it is, and without the spaces, quotes and escapes that come with pasting it from a log, SQL or JSON.
func readings(given string) []string {
	trimmed := strings.TrimSpace(given)
	inner := trimmed
	if n := len(inner); n >= 2 && inner[0] == inner[n-1] && strings.ContainsAny(inner[:1], "\"'`") {
		inner = inner[1 : n-1]
	}
	all := []string{given, trimmed, inner}
	var unescaped string
	if json.Unmarshal([]byte(`"`+inner+`"`), &unescaped) == nil {
		all = append(all, unescaped)
	}
	return slices.Compact(all)
}

func (v *value) add(given string, hashKey []byte) {
	texts := slices.Concat([]string{given}, decimals(given), times(given))
	numbers := numbers(given)
	v.folded = append(v.folded, fold([]byte(given)))
	for _, text := range slices.Concat(texts, debeziumBits(given)) {
		v.texts[text] = true
	}
	for _, text := range slices.Concat(numbers, debeziumNumbers(given)) {
		v.bare[text] = true
	}
	hashed := slices.Concat(texts, numbers, []string{strings.ToLower(given), strings.ToUpper(given)})
	for _, b := range binaries(given) {
		v.texts[base64.StdEncoding.EncodeToString(b)] = true
		hashed = append(hashed, string(b))
	}
	if hashKey != nil {
		for _, text := range hashed {
			mac := hmac.New(sha256.New, hashKey)
			_, _ = mac.Write([]byte(text))
			v.texts[hex.EncodeToString(mac.Sum(nil))] = true
		}
	}
}

// is reports whether some JSON is a spelling of the value.
func (v value) is(raw []byte) bool {
	if raw[0] != '"' {
		return v.bare[string(raw)]
	}
	return v.texts[string(unquote(raw))]
}

// resembles also accepts a text that some collations take for the same.
func (v value) resembles(raw []byte) bool {
	if v.is(raw) {
		return true
	}
	if raw[0] != '"' {
		return false
	}
	text := unquote(raw)
	if isASCII(text) {
		text = bytes.TrimRight(text, " ")
	} else {
		text = fold(text)
	}
	return slices.ContainsFunc(v.folded, func(folded []byte) bool { return bytes.EqualFold(text, folded) })
}

func isASCII(text []byte) bool {
	return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
}

func fold(text []byte) []byte {
	unaccented := bytes.Map(func(r rune) rune {
		if unicode.Is(unicode.Mn, r) {
			return -1
		}
		return r
	}, norm.NFD.Bytes(text))
	return bytes.TrimRight(cases.Fold().Bytes(unaccented), " ")
}

// unquote returns the text of a JSON string, and any other JSON as it is.
func unquote(raw []byte) []byte {
	if len(raw) < 2 || raw[0] != '"' {
		return raw
	}
	if bytes.IndexByte(raw, '\\') < 0 {
		return raw[1 : len(raw)-1]
	}
	var text string
	_ = json.Unmarshal(raw, &text) // what is no string matches nothing
	return []byte(text)
}

var (
	decimalForm = regexp.MustCompile(`^\+?(-?)0*(\d*)(?:\.(\d*?)0*)?$`)
	timeForm    = regexp.MustCompile(`^(-?)(\d{1,3}):(\d\d)(?::(\d\d)(?:\.(\d{0,6}?)0*)?)?$`)
	hexForm     = regexp.MustCompile(`^(?:0[xX]|[xX]')?([[:xdigit:]]+)'?$`)
)

// withScales writes a number at each scale that holds its fraction.
func withScales(whole, fraction string, most int) (all []string) {
	for ; len(fraction) <= most; fraction += "0" {
		all = append(all, strings.TrimSuffix(whole+"."+fraction, "."))
	}
	return all
}

// parseDecimal splits a number at its point, and drops the zeros that do not count.
func parseDecimal(given string) (whole, fraction string, ok bool) {
	m := decimalForm.FindStringSubmatch(given)
	if m == nil || !strings.ContainsAny(given, "0123456789") {
		return "", "", false
	}
	return m[1] + cmp.Or(m[2], "0"), m[3], true
}

// decimals leaves out the integer, or the text 007 would match the text 7.
func decimals(given string) []string {
	whole, fraction, ok := parseDecimal(given)
	if !ok {
		return nil
	}
	return slices.DeleteFunc(withScales(whole, fraction, mostDecimals), func(text string) bool { return !strings.Contains(text, ".") })
}

func numbers(given string) []string {
	all := []string{given}
	if strings.EqualFold(given, "null") {
		return []string{"null"}
	}
	whole, fraction, isDecimal := parseDecimal(given)
	if isDecimal {
		all = append(all, withScales(whole, fraction, max(len(fraction), 1))...)
	}
	if f, err := strconv.ParseFloat(given, 64); err == nil {
		// Without an exponent on either side, rounding could turn one BIGINT into another.
		if text, err := json.Marshal(f); err == nil && (!isDecimal || bytes.ContainsRune(text, 'e')) {
			all = append(all, string(text))
		}
	}
	return all
}

// parseInstant reads a date, or a date and time. One with a zone is turned into UTC.
func parseInstant(given string) (at time.Time, isDate, ok bool) {
	given = strings.Replace(given, " ", "T", 1)
	const seconds = "2006-01-02T15:04:05"
	for _, layout := range []string{
		time.DateOnly, seconds, time.RFC3339, "2006-01-02T15:04", seconds + " UTC", seconds + " Z07:00", seconds + " Z0700",
	} {
		if at, err := time.Parse(layout, given); err == nil {
			return at.UTC(), layout == time.DateOnly, true
		}
	}
	return at, false, false
}

func times(given string) []string {
	if m := timeForm.FindStringSubmatch(given); m != nil {
		pad := func(digits string) string { return strings.Repeat("0", max(2-len(digits), 0)) + digits }
		return withScales(m[1]+pad(m[2])+":"+m[3]+":"+pad(m[4]), m[5], mostFraction)
	}
	text := strings.Replace(given, " ", "T", 1) // enough for a zero or impossible date
	if at, _, ok := parseInstant(given); ok {
		text = at.Format("2006-01-02T15:04:05.999999")
	} else if !strings.HasPrefix(given, "0000-") && !strings.Contains(given, "-00") {
		return nil
	}
	whole, fraction, _ := strings.Cut(text, ".")
	var all []string
	for _, text := range withScales(whole, fraction, mostFraction) {
		all = append(all, text, text+"Z")
	}
	return all
}

// binaries returns the bytes that a text may stand for, each also padded as a BINARY(n) is.
func binaries(given string) (all [][]byte) {
	forms := [][]byte{[]byte(given)}
	if m := hexForm.FindStringSubmatch(given); m != nil {
		if b, err := hex.DecodeString(m[1]); err == nil {
			forms = append(forms, b)
		}
	}
	if id, err := uuid.Parse(given); err == nil {
		swapped := slices.Concat(id[6:8], id[4:6], id[:4], id[8:]) // as UUID_TO_BIN(id, 1) stores it
		forms = append(forms, id[:], swapped)
	}
	if address, err := netip.ParseAddr(given); err == nil {
		forms = append(forms, address.AsSlice())
	}
	for _, b := range forms {
		all = append(all, b)
		for padding := 1; len(b)+padding <= mostBinary; padding++ {
			all = append(all, slices.Concat(b, make([]byte, padding)))
		}
	}
	return all
}

// debeziumNumbers returns what Debezium's format may write without quotes for a value in binlogd's.
func debeziumNumbers(given string) []string {
	decimal := func(n int64) string { return strconv.FormatInt(n, 10) }
	if n, err := strconv.ParseUint(given, 10, 64); err == nil {
		if n <= 1 {
			return []string{strconv.FormatBool(n == 1)}
		}
		return []string{decimal(int64(n))} // a BIGINT UNSIGNED wraps
	}
	if at, isDate, ok := parseInstant(given); ok {
		all := []string{decimal(at.UnixMicro())}
		if at.Nanosecond()%int(time.Millisecond) == 0 {
			all = append(all, decimal(at.UnixMilli()))
		}
		if isDate {
			all = append(all, decimal(at.Unix()/(24*60*60)))
		}
		return all
	}
	if m := timeForm.FindStringSubmatch(given); m != nil {
		if d, err := time.ParseDuration(m[1] + m[2] + "h" + m[3] + "m0" + m[4] + "." + m[5] + "s"); err == nil {
			return []string{decimal(d.Microseconds())}
		}
	}
	return nil
}

// debeziumBits writes a number as a BIT of each width.
func debeziumBits(given string) (all []string) {
	n, err := strconv.ParseUint(given, 10, 64)
	if err != nil {
		return nil
	}
	b := binary.LittleEndian.AppendUint64(nil, n)
	for size := max((bits.Len64(n)+7)/8, 1); size <= len(b); size++ {
		all = append(all, base64.StdEncoding.EncodeToString(b[:size]))
	}
	return all
}

// sameAcrossFormats reports whether a value in binlogd's format is written as other in Debezium's.
func sameAcrossFormats(own, other string) bool {
	return slices.Contains(debeziumNumbers(own), other) || slices.Contains(debeziumBits(own), other)
}

// compareNumbers compares two texts if both are numbers.
func compareNumbers(a, b string) (order int, ok bool) {
	x, okA := new(big.Int).SetString(a, 10)
	y, okB := new(big.Int).SetString(b, 10)
	if !okA || !okB {
		return 0, false
	}
	return x.Cmp(y), true
}
