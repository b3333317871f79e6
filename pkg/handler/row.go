package handler

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

// A decoder reads rows. Its errors are logged, so they never quote a value,
// as those of encoding/json and time would.
type decoder[Row any] struct {
	fields []field // nil if Row takes the row whole
	zone   *time.Location
}

type field struct {
	reflect.StructField
	column   string
	optional bool
}

func newDecoder[Row any](zone *time.Location) (decoder[Row], error) {
	d := decoder[Row]{zone: zone}
	t := reflect.TypeFor[Row]()
	if t.Kind() == reflect.Map || unmarshalsItself(t) {
		return d, nil
	}
	if t.Kind() != reflect.Struct {
		return d, fmt.Errorf("a row is a struct or a map, not %s", t)
	}
	var err error
	d.fields, err = fieldsOf(t, nil)
	return d, err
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
			fields = append(fields, field{StructField: f, column: tag[0], optional: nilable || omittable})
		}
	}
	return fields, nil
}

func unmarshalsItself(t reflect.Type) bool {
	return t != reflect.TypeFor[time.Time]() && reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]())
}

// decode lays each image over those before it, and reads the result.
func (d decoder[Row]) decode(images ...json.RawMessage) (row Row, err error) {
	columns := map[string]json.RawMessage{}
	for _, image := range images {
		if image != nil && json.Unmarshal(image, &columns) != nil {
			return row, errors.New("the row is not a JSON object")
		}
	}
	if d.fields == nil {
		whole, err := json.Marshal(columns)
		if err != nil || !unmarshal(whole, reflect.ValueOf(&row).Elem()) {
			return row, fmt.Errorf("the row does not fit %T", row)
		}
		return row, nil
	}
	for _, f := range d.fields {
		value, logged := f.find(columns)
		null := string(value) == "null"
		var fault string
		switch {
		case f.optional && (null || !logged):
		case !logged:
			fault = "has no column in the row; if that may be so, make it a pointer or tag it omitempty"
		case null && !unmarshalsItself(f.Type):
			fault = "cannot hold NULL; make it a pointer or tag it omitempty"
		case !d.set(reflect.ValueOf(&row).Elem().FieldByIndex(f.Index), value):
			fault = "cannot hold its column's value; give it another type than " + f.Type.String()
		}
		if fault != "" {
			return row, fmt.Errorf("the field %s of %T %s", f.Name, row, fault)
		}
	}
	return row, nil
}

// find returns the value of the field's column. It prefers an exact name. Among names that match only
// loosely it takes the first in sorted order, so that the result does not depend on the order of the map.
func (f field) find(columns map[string]json.RawMessage) (json.RawMessage, bool) {
	want := f.column
	plain := func(name string) string { return name }
	if want == "" {
		want = f.Name
		plain = func(name string) string { return strings.ReplaceAll(name, "_", "") }
	}
	if value, ok := columns[want]; ok {
		return value, true
	}
	best := ""
	for name := range columns {
		if strings.EqualFold(plain(name), plain(want)) && (best == "" || name < best) {
			best = name
		}
	}
	value, ok := columns[best]
	return value, ok
}

// set stores a column's value in a field, and reports whether it fits.
func (d decoder[Row]) set(to reflect.Value, value []byte) bool {
	if to.Kind() == reflect.Pointer {
		to.Set(reflect.New(to.Type().Elem()))
		return d.set(to.Elem(), value)
	}
	if at, ok := reflect.TypeAssert[*time.Time](to.Addr()); ok {
		*at, ok = parseTime(string(bytes.Trim(value, `"`)), d.zone)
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

func unmarshal(value []byte, to reflect.Value) bool {
	d := json.NewDecoder(bytes.NewReader(value))
	d.UseNumber()
	return d.Decode(to.Addr().Interface()) == nil
}

func parseTime(text string, zone *time.Location) (time.Time, bool) {
	if strings.HasPrefix(text, "0000-00-00") {
		return time.Time{}, true
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, true
	}
	layout := "2006-01-02T15:04:05"
	if len(text) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	at, err := time.ParseInLocation(layout, text, zone)
	return at, err == nil
}
