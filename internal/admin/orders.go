package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"reflect"
	"strings"

	"github.com/binlogd/binlogd/internal/api"
)

// DisconnectOrder is the body of POST /v1/disconnect.
type DisconnectOrder struct {
	By     string `json:"by,omitempty"`
	Reason string `json:"reason,omitempty"`
	For    string `json:"for,omitempty"` // a duration; empty for until connect
	api.Replacement
}

// ConnectOrder is the body of POST /v1/connect.
type ConnectOrder struct {
	By string `json:"by,omitempty"`
}

// SwitchoverOrder is the body of POST /v1/switchover.
type SwitchoverOrder struct {
	By string `json:"by,omitempty"`
	To string `json:"to,omitempty"` // a node; empty for any standby
}

// MoveOrder is the body of PUT /v1/position.
type MoveOrder struct {
	api.Move
	By string `json:"by,omitempty"`
}

// SnapshotOrder is the body of POST /v1/snapshots.
type SnapshotOrder struct {
	api.SnapshotRequest
	By string `json:"by,omitempty"`
}

// CancelOrder is the body of DELETE /v1/snapshots/{id}.
type CancelOrder struct {
	By string `json:"by,omitempty"`
}

// DefinitionOrder is the body of PUT /v1/schema/{db}/{table}.
type DefinitionOrder struct {
	api.DefinitionRequest
	By string `json:"by,omitempty"`
}

// maxText bounds each field of an order, since the text is stored in etcd and shown in every status.
const maxText = 1024

// An order is the body of a request. longest returns the length of the longest of its fields that maxText bounds.
type order interface{ longest() int }

func (o DisconnectOrder) longest() int { return max(len(o.By), len(o.Reason), len(o.For)) }
func (o ConnectOrder) longest() int    { return len(o.By) }
func (o CancelOrder) longest() int     { return len(o.By) }
func (o MoveOrder) longest() int       { return max(len(o.By), len(o.Skip), len(o.Server), len(o.Listed)) } // a GTID set can be long
func (o SwitchoverOrder) longest() int { return max(len(o.By), len(o.To)) }
func (o DefinitionOrder) longest() int { return len(o.By) }

func (o SnapshotOrder) longest() int {
	return max(len(o.By), len(strings.Join(o.Tables, ",")), len(strings.Join(o.From, ",")), len(strings.Join(o.To, ",")))
}

// decode reads an optional JSON body. If it is wrong, decode answers and returns false.
func decode(w http.ResponseWriter, r *http.Request, o order) bool {
	return decodeUpTo(w, r, o, maxBody)
}

func decodeUpTo(w http.ResponseWriter, r *http.Request, o order, limit int64) bool {
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, limit))
	// A misspelt "for" must not turn a short disconnect into an endless one.
	decoder.DisallowUnknownFields()
	err := decoder.Decode(o)
	if err == nil {
		_, err = decoder.Token()
		if err == nil {
			err = errors.New("more follows the object")
		}
	}
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	typeErr, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case tooLarge:
		fail(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is larger than %d KiB", limit>>10))
	case wrongType && typeErr.Field != "":
		fail(w, http.StatusBadRequest, fmt.Sprintf("%q must be %s", path.Ext("." + typeErr.Field)[1:], jsonType(typeErr.Type.Kind())))
	case wrongType:
		fail(w, http.StatusBadRequest, "the body must be empty or a JSON object")
	case !errors.Is(err, io.EOF):
		fail(w, http.StatusBadRequest,
			"the body must be empty or a JSON object of this route's fields: "+strings.TrimPrefix(err.Error(), "json: "))
	case o.longest() > maxText:
		fail(w, http.StatusBadRequest, fmt.Sprintf("a field is longer than %d bytes", maxText))
	default:
		return true
	}
	return false
}

func jsonType(kind reflect.Kind) string {
	switch kind {
	case reflect.Slice:
		return "an array of strings"
	case reflect.Struct:
		return "an object"
	case reflect.Int, reflect.Uint64:
		return "a whole number"
	default:
		return "a " + kind.String()
	}
}
