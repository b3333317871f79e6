package admin

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/filter"
	"github.com/binlogd/binlogd/internal/history"
	"github.com/binlogd/binlogd/internal/wait"
	"github.com/binlogd/binlogd/pkg/event"
)

// A search shares its process with the stream, so it is bounded where `binlogd find` is not.
const (
	searchTimeout = 25 * time.Second
	searchLimit   = 100
	// searchPause is the longest rest at each report of progress.
	searchPause = 50 * time.Millisecond
	// searchGrace is how long a search that has ended gets to remove its consumer.
	searchGrace = 2 * time.Second
)

// SearchRequest is the body of POST /v1/search. Its key is row data, and is never logged.
type SearchRequest struct {
	Table string    `json:"table"`
	Key   []string  `json:"key"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	By    string    `json:"by,omitempty"`
}

// A key is bounded only by the body, since it can be longer than maxText.
func (o SearchRequest) longest() int { return max(len(o.By), len(o.Table)) }

// query has no hash key. With the replica's, whoever has the token could try values until one matched a hidden column.
func (o SearchRequest) query() (history.Query, *errorBody) {
	db, table := filter.Literal(o.Table)
	q := history.Query{Table: event.Table{DB: db, Table: table}, Key: o.Key, Since: o.Since, Until: o.Until, Limit: searchLimit}
	switch {
	case db == "" || table == "":
		return q, &errorBody{Field: "table", Error: `"table" must be one db.table, with backticks around a name that holds a dot or a space`}
	case len(o.Key) == 0:
		return q, &errorBody{Field: "key", Error: `"key" must have the values of the row's key`}
	case o.Since.After(time.Now()):
		return q, &errorBody{Field: "since", Error: `"since" is in the future`}
	case !o.Until.IsZero() && o.Until.Before(o.Since):
		return q, &errorBody{Field: "until", Error: `"until" is before the start of the search`}
	}
	return q, nil
}

func (h *handler) search(w http.ResponseWriter, r *http.Request) {
	if h.Token == "" {
		fail(w, http.StatusForbidden, "row data never goes through an admin API that has no token; "+
			"set admin.token, or run `binlogd find` with your own NATS login")
		return
	}
	var o SearchRequest
	if !decode(w, r, &o) {
		return
	}
	q, wrong := o.query()
	if wrong != nil {
		reply(w, http.StatusBadRequest, wrong)
		return
	}
	q.Env, q.Replica = h.Env, ownReplica{h.Replica, h.Orders}
	h.Log.Info("admin search", "db", q.Table.DB, "table", q.Table.Table, "by", signed(r, o.By))

	result, err := h.find(r.Context(), q)
	if _, misfit := errors.AsType[history.KeyError](err); misfit {
		reply(w, http.StatusBadRequest, errorBody{Error: err.Error(), Field: "key"})
	} else if err != nil {
		err = orKind(err, api.ErrUnavailable)
		fail(w, statusCode(err), err.Error())
	} else {
		reply(w, http.StatusOK, result)
	}
}

func (h *handler) find(ctx context.Context, q history.Query) (api.SearchResult, error) {
	ctx, cancel := context.WithTimeout(ctx, searchTimeout)
	defer cancel()
	var found api.RowHistory
	var reached api.SearchProgress
	err := h.withStream(ctx, h.searches, func(ctx context.Context, js jetstream.JetStream) (err error) {
		// The client heeds no context while it makes a lost consumer again.
		defer context.AfterFunc(ctx, func() { time.AfterFunc(searchGrace, js.Conn().Close) })()
		resumed := time.Now()
		found, err = history.Find(ctx, withoutObjects{js}, q, func(p api.SearchProgress) {
			reached = p
			wait.For(ctx, min(time.Since(resumed), searchPause))
			resumed = time.Now()
		})
		return err
	})
	switch {
	case err == nil:
		return resultOf(found), nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return api.SearchResult{CutShort: []api.Remark{outOfTime(reached)}}, nil
	}
	return api.SearchResult{}, err
}

func outOfTime(p api.SearchProgress) api.Remark {
	text := fmt.Sprintf("The search was stopped after %s", searchTimeout)
	if p.Pass > 0 {
		text += fmt.Sprintf(", at message %d of about %d in pass %d", p.Read, p.Total, p.Pass)
	}
	return api.Remark{Code: "time", Text: text + ", so it says nothing of the row. Give a later start, or run `binlogd find`."}
}

// resultOf sets apart what the replica's bounds have left out.
func resultOf(found api.RowHistory) api.SearchResult {
	result := api.SearchResult{History: &found, CutShort: []api.Remark{}}
	if found.Earlier > 0 {
		text := fmt.Sprintf("Only the latest %d changes are listed. `binlogd find` also gives the %d before them.",
			len(found.Changes), found.Earlier)
		result.CutShort = append(result.CutShort, api.Remark{Code: "earlier", Text: text})
	}
	if i := slices.IndexFunc(found.Notes, func(r api.Remark) bool { return strings.Contains(r.Text, errLarge.Error()) }); i >= 0 {
		result.CutShort = append(result.CutShort, found.Notes[i])
		found.Notes = slices.Delete(found.Notes, i, i+1)
	}
	for i, reason := range found.Reasons {
		if reason.Code == "hashed" {
			found.Reasons[i].Text = "A column of the key is hashed, and a replica hashes nothing for a search. " +
				"Give the hash, or run `binlogd find` with shape.hash_key."
		}
	}
	return result
}

var errLarge = errors.New("a replica does not load them, but `binlogd find` does")

// withoutObjects keeps large events out of the replica's memory. One can be as large as a row.
type withoutObjects struct{ jetstream.JetStream }

func (withoutObjects) ObjectStore(context.Context, string) (jetstream.ObjectStore, error) {
	return nil, errLarge
}

// ownReplica answers a search from this process.
type ownReplica struct {
	replica Replica
	Orders
}

func (r ownReplica) Status(ctx context.Context) (api.Status, error) {
	return r.replica.Status(ctx), nil
}
