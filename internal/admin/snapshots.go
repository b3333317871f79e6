package admin

import (
	"context"
	"fmt"
	"net/http"

	"github.com/binlogd/binlogd/internal/api"
)

func (h *handler) snapshots(w http.ResponseWriter, r *http.Request) {
	reply(w, http.StatusOK, api.Snapshots{Snapshots: h.statusFor(r).Snapshots})
}

func (h *handler) snapshot(w http.ResponseWriter, r *http.Request) {
	id := r.PathValue("id")
	for _, s := range h.statusFor(r).Snapshots {
		if s.ID == id {
			reply(w, http.StatusOK, s)
			return
		}
	}
	fail(w, http.StatusNotFound, fmt.Sprintf("no snapshot %q is listed at /v1/snapshots", clip(id)))
}

func (h *handler) addSnapshot(w http.ResponseWriter, r *http.Request) {
	var o SnapshotOrder
	if !decode(w, r, &o) {
		return
	}
	// The range is not logged, because keys are row data.
	log := h.Log.With("order", "snapshot", "tables", o.Tables)
	var added api.Snapshot
	add := func(ctx context.Context, by string) (err error) {
		added, err = h.Orders.Snapshot(ctx, by, o.SnapshotRequest)
		return err
	}
	if carryOut(w, r, log, o.By, add) {
		reply(w, http.StatusOK, added)
	}
}

func (h *handler) cancelSnapshot(w http.ResponseWriter, r *http.Request) {
	var o CancelOrder
	if !decode(w, r, &o) {
		return
	}
	id := clip(r.PathValue("id"))
	var cancelled api.Snapshot
	cancel := func(ctx context.Context, _ string) (err error) {
		cancelled, err = h.Orders.CancelSnapshot(ctx, id)
		return err
	}
	if carryOut(w, r, h.Log.With("order", "cancel snapshot", "snapshot", id), o.By, cancel) {
		reply(w, http.StatusOK, cancelled)
	}
}
