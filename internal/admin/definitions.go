package admin

import (
	"context"
	"net/http"

	"github.com/binlogd/binlogd/internal/api"
)

// maxDefinitionBody has room for the widest table, with comments.
const maxDefinitionBody = 2 << 20

func (h *handler) definition(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), orderTimeout)
	defer cancel()
	d, err := h.Orders.Definition(ctx, r.PathValue("db"), r.PathValue("table"))
	if err != nil {
		fail(w, statusCode(err), err.Error())
		return
	}
	reply(w, http.StatusOK, d)
}

func (h *handler) setDefinition(w http.ResponseWriter, r *http.Request) {
	var o DefinitionOrder
	if !decodeUpTo(w, r, &o, maxDefinitionBody) {
		return
	}
	db, table := r.PathValue("db"), r.PathValue("table")
	var d api.Definition
	set := func(ctx context.Context, by string) (err error) {
		d, err = h.Orders.SetDefinition(ctx, by, db, table, o.DefinitionRequest)
		return err
	}
	if carryOut(w, r, h.Log.With("order", "schema", "db", clip(db), "table", clip(table)), o.By, set) {
		reply(w, http.StatusOK, d)
	}
}
