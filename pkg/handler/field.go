package handler

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// field is a field of a row's struct. column is the name in its tag, if it has one.
type field struct {
	reflect.StructField
	column   string
	optional bool
	plain    bool // as by isPlain
}

// fieldsOf lists a struct's fields, with those of the structs that it embeds.
func fieldsOf(t reflect.Type, path []int) ([]field, error) {
	fields := []field{}
	for f := range t.Fields() {
		f.Index = slices.Concat(path, f.Index)
		tag := strings.Split(f.Tag.Get("json"), ",")
		embedded := f.Anonymous && tag[0] == ""
		switch {
		case f.Tag.Get("json") == "-":
		case embedded && f.Type.Kind() == reflect.Pointer:
			return nil, fmt.Errorf("%s embeds the pointer %s; embed the struct itself", t, f.Type)
		case embedded && f.Type.Kind() == reflect.Struct:
			inner, err := fieldsOf(f.Type, f.Index)
			if err != nil {
				return nil, err
			}
			fields = append(fields, inner...)
		case f.IsExported():
			nilable := slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface}, f.Type.Kind())
			omittable := slices.Contains(tag[1:], "omitempty") || slices.Contains(tag[1:], "omitzero")
			fields = append(fields, field{StructField: f, column: tag[0], optional: nilable || omittable, plain: isPlain(f.Type)})
		}
	}
	return fields, nil
}

func unmarshalsItself(t reflect.Type) bool {
	return t != reflect.TypeFor[time.Time]() && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// find returns the index of the field's column, or -1. It prefers an exact name. Among names that match only loosely it
// takes the first in sorted order, so that the result does not depend on the order of the columns.
func (f *field) find(columns []string) int {
	want := f.column
	plain := func(name string) string { return name }
	if want == "" {
		want = f.Name
		plain = func(name string) string { return strings.ReplaceAll(name, "_", "") }
	}
	if i := slices.Index(columns, want); i >= 0 {
		return i
	}
	best := -1
	for i, name := range columns {
		if strings.EqualFold(plain(name), plain(want)) && (best < 0 || name < columns[best]) {
			best = i
		}
	}
	return best
}

// set stores a column's value in a field, and reports whether it fits.
func (f *field) set(to reflect.Value, value []byte, zone *time.Location) bool {
	if to.Kind() == reflect.Pointer {
		to.Set(reflect.New(to.Type().Elem()))
		return f.set(to.Elem(), value, zone)
	}
	if f.plain && setPlain(to, value) {
		return true
	}
	if at, ok := reflect.TypeAssert[*time.Time](to.Addr()); ok {
		*at, ok = parseTime(string(bytes.Trim(value, `"`)), zone)
		return ok
	}
	if unmarshal(value, to) {
		return true
	}
	var number json.Number // which also takes a number in a string
	switch {
	case json.Unmarshal(value, &number) != nil:
		return false
	case to.Kind() == reflect.Bool:
		n, err := number.Float64()
		to.SetBool(n != 0)
		return err == nil
	case to.Kind() == reflect.String:
		return unmarshal([]byte(`"`+number+`"`), to)
	}
	return unmarshal([]byte(number), to)
}

// isPlain reports whether a type, or the one that it points to, has no way of its own to read JSON.
func isPlain(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	readsText := reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
	return !unmarshalsItself(t) && !readsText && t != reflect.TypeFor[json.Number]()
}

// setPlain is a short cut for the commonest cases. If it reports false, the value may still fit.
func setPlain(to reflect.Value, value []byte) bool {
	switch {
	case to.Kind() == reflect.String:
		text, ok := plainString(value)
		to.SetString(string(text))
		return ok
	case to.CanInt():
		n, err := strconv.ParseInt(string(value), 10, to.Type().Bits())
		to.SetInt(n)
		return err == nil
	case to.CanUint():
		n, err := strconv.ParseUint(string(value), 10, to.Type().Bits())
		to.SetUint(n)
		return err == nil
	case to.CanFloat():
		n, err := strconv.ParseFloat(string(value), to.Type().Bits())
		to.SetFloat(n)
		return err == nil
	}
	return false
}

// unmarshal takes valid JSON, so a type that reads its own needs no decoder in front of it.
func unmarshal(value []byte, to reflect.Value) bool {
	if own, ok := reflect.TypeAssert[json.Unmarshaler](to.Addr()); ok {
		return own.UnmarshalJSON(value) == nil
	}
	d := json.NewDecoder(bytes.NewReader(value))
	d.UseNumber()
	return d.Decode(to.Addr().Interface()) == nil
}

func parseTime(text string, zone *time.Location) (time.Time, bool) {
	if strings.HasPrefix(text, "0000-00-00") {
		return time.Time{}, true
	}
	layout := "2006-01-02T15:04:05"
	switch {
	case len(text) == len(time.DateOnly):
		layout = time.DateOnly
	case len(text) > len(layout) && strings.ContainsAny(text[len(layout):], "Z+-"):
		at, err := time.Parse(time.RFC3339, text)
		return at, err == nil
	}
	at, err := time.ParseInLocation(layout, text, zone)
	return at, err == nil
}
