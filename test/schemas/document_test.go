// Package schemas checks the built binary's output against the documents in api/.
package schemas

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"

	"github.com/binlogd/binlogd/internal/admin"
	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/pkg/event"
)

const (
	noticeFile   = "../../api/notice.schema.json"
	backfillFile = "../../api/backfill.schema.json"
	eventFile    = "../../api/event.schema.json"
	openAPIFile  = "../../api/openapi.yaml"
)

// document holds a file's schemas twice: as published, and closed to the fields that they do not name.
type document struct {
	source   []byte
	compiler *jsonschema.Compiler
}

func load(t *testing.T, file string) *document {
	t.Helper()
	source, err := os.ReadFile(file)
	check(t, err)
	d := &document{source: source, compiler: jsonschema.NewCompiler()}
	d.compiler.DefaultDraft(jsonschema.Draft2020)
	d.compiler.AssertFormat()
	var published, closed any
	check(t, yaml.Unmarshal(source, &published))
	check(t, yaml.Unmarshal(source, &closed))
	eachObject(closed, func(schema map[string]any) {
		if schema["type"] == "object" && schema["additionalProperties"] == nil {
			schema["additionalProperties"] = false
		}
	})
	check(t, d.compiler.AddResource("urn:api:published", published))
	check(t, d.compiler.AddResource("urn:api:closed", closed))
	return d
}

func eachObject(value any, f func(map[string]any)) {
	switch v := value.(type) {
	case map[string]any:
		for _, member := range v {
			eachObject(member, f)
		}
		f(v)
	case []any:
		for _, item := range v {
			eachObject(item, f)
		}
	}
}

// closed and published take a reference such as "#/components/schemas/Status".
func (d *document) closed(ref string) *jsonschema.Schema {
	return d.compiler.MustCompile("urn:api:closed" + ref)
}

func (d *document) published(ref string) *jsonschema.Schema {
	return d.compiler.MustCompile("urn:api:published" + ref)
}

func parse(t *testing.T, data []byte) any {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	check(t, err)
	return value
}

// requireOutput requires that the schema names all of data's fields, and would accept more.
func (d *document) requireOutput(t *testing.T, ref string, data []byte) {
	t.Helper()
	value := parse(t, data)
	if err := d.closed(ref).Validate(value); err != nil {
		t.Errorf("%.1000s is not as described: %v", data, err)
		return
	}
	eachObject(value, func(object map[string]any) { object["from_a_later_release"] = true })
	if err := d.published(ref).Validate(value); err != nil {
		t.Errorf("the published schema refuses a new field: %v", err)
	}
	if d.closed(ref).Validate(value) == nil {
		t.Errorf("a new field in %q would go unnoticed", ref)
	}
}

// Real output shows an optional field only in the case that it is for, so the types are compared as well.
func TestEveryFieldIsDescribed(t *testing.T) {
	t.Parallel()
	compareFields(t, reflect.TypeFor[event.Event](), load(t, eventFile).published(""))
	compareFields(t, reflect.TypeFor[event.Notice](), load(t, noticeFile).published(""))
	compareFields(t, reflect.TypeFor[event.Backfill](), load(t, backfillFile).published(""))
	d := load(t, openAPIFile)
	for _, typ := range []reflect.Type{
		reflect.TypeFor[api.Status](), reflect.TypeFor[api.Activity](), reflect.TypeFor[api.Position](),
		reflect.TypeFor[api.Moved](), reflect.TypeFor[api.Definition](), reflect.TypeFor[api.Snapshots](),
		reflect.TypeFor[admin.DisconnectOrder](), reflect.TypeFor[admin.ConnectOrder](), reflect.TypeFor[admin.SwitchoverOrder](),
		reflect.TypeFor[admin.MoveOrder](), reflect.TypeFor[admin.DefinitionOrder](), reflect.TypeFor[admin.SnapshotOrder](),
		reflect.TypeFor[admin.SkipPlanRequest](), reflect.TypeFor[admin.SkipOrder](), reflect.TypeFor[api.ConsumerSkipped](),
		reflect.TypeFor[admin.RewindPlanRequest](), reflect.TypeFor[admin.RewindOrder](),
		reflect.TypeFor[admin.SearchRequest](), reflect.TypeFor[api.SearchResult](),
	} {
		compareFields(t, typ, d.published("#/components/schemas/"+typ.Name()))
	}
}

func compareFields(t *testing.T, typ reflect.Type, schema *jsonschema.Schema) {
	for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
		typ = typ.Elem()
	}
	if typ.Kind() != reflect.Struct || typ == reflect.TypeFor[time.Time]() {
		return
	}
	schema = objectIn(schema)
	if schema.AdditionalProperties == true {
		return // another file describes it
	}
	var names []string
	for _, field := range reflect.VisibleFields(typ) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if field.Anonymous || !field.IsExported() || name == "-" {
			continue
		}
		names = append(names, name)
		// A list of the type itself has the same schema, which is being compared.
		if property := schema.Properties[name]; property != nil && objectIn(property) != schema {
			compareFields(t, field.Type, property)
		}
	}
	slices.Sort(names)
	if described := slices.Sorted(maps.Keys(schema.Properties)); !slices.Equal(names, described) {
		t.Errorf("%s has the fields %q, and its schema %q", typ, names, described)
	}
}

// objectIn looks through references, arrays and choices between an object and null.
func objectIn(schema *jsonschema.Schema) *jsonschema.Schema {
	switch {
	case schema.Ref != nil:
		return objectIn(schema.Ref)
	case schema.Items2020 != nil:
		return objectIn(schema.Items2020)
	case schema.OneOf != nil:
		return objectIn(schema.OneOf[0])
	}
	return schema
}

func decode[T any](t *testing.T, data []byte) (value T) {
	t.Helper()
	check(t, json.Unmarshal(data, &value))
	return value
}
