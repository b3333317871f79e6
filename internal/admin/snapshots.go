package admin

import (
	"context"
	"fmt"
	"net/http"

	"github.com/binlogd/binlogd/internal/api"
)

func (h *handler) snapshots(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, api.Snapshots{Snapshots: append([]api.Snapshot{}, h.Replica.Status(r.Context()).Snapshots...)})
}

func (h *handler) snapshot(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	for _, s := range h.Replica.Status(r.Context()).Snapshots {
		if s.ID == id {
			reply(w, http.StatusOK, s)
			return
		}
	}
	fail(w, http.StatusNotFound, fmt.Sprintf("no snapshot %q is listed at /v1/snapshots", clip(id)))
}

func (h *handler) addSnapshot(w http.ResponseWriter, r *http.Request) {
	var o SnapshotOrder
	var added api.Snapshot
	// A range is not logged: keys are row data.
	if decode(w, r, &o) && h.carryOut(w, r, h.Log.With("order", "snapshot", "tables", o.Tables), o.By,
		func(ctx context.Context, by string) (err error) {
			added, err = h.Replica.Snapshot(ctx, by, o.SnapshotRequest)
			return err
		}) {
		reply(w, http.StatusOK, added)
	}
}

func (h *handler) cancelSnapshot(w http.ResponseWriter, r *http.Request) {
	id := clip(r.PathValue("id"))
	var cancelled api.Snapshot
	if h.carryOut(w, r, h.Log.With("order", "cancel snapshot", "snapshot", id), "",
		func(ctx context.Context, _ string) (err error) {
			cancelled, err = h.Replica.CancelSnapshot(ctx, id)
			return err
		}) {
		reply(w, http.StatusOK, cancelled)
	}
}
