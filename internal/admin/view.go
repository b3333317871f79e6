package admin

import (
	"net"
	"net/http"

	"github.com/binlogd/binlogd/internal/api"
)

// mayOrder reports whether a request that has passed the guard could also give orders.
func (h *handler) mayOrder(r *http.Request) bool { return h.Token != "" || local(r) }

// statusFor returns the status as the client of r may see it.
func (h *handler) statusFor(r *http.Request) api.Status {
	status := h.Replica.Status(r.Context())
	// Clients iterate over these, so they are never null.
	status.Members = append([]api.Member{}, status.Members...)
	status.Warnings = append([]string{}, status.Warnings...)
	status.Snapshots = append([]api.Snapshot{}, status.Snapshots...)
	status.Searchable = h.Token != ""
	if status.Error != "" {
		if commands := h.Remedies(status.Env, status.Error); len(commands) > 0 {
			status.Remedy = &api.Remedy{Commands: commands}
		}
	}
	if h.mayOrder(r) {
		return status
	}
	if status.Remedy != nil {
		status.Remedy.LocalAdmin = loopbackURL(r)
	}
	// Keys are row data, so a range is shown only to those who could have asked for it.
	for i := range status.Snapshots {
		s := &status.Snapshots[i]
		s.RangeWithheld = len(s.From)+len(s.To) > 0
		s.From, s.To = nil, nil
	}
	return status
}

// loopbackURL returns the URL, on this host, of the port at which r came in.
func loopbackURL(r *http.Request) string {
	addr, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !ok {
		return ""
	}
	own := net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: addr.Port}
	if addr.IP.IsLoopback() {
		own.IP = addr.IP
	}
	if r.TLS != nil {
		return "https://" + own.String()
	}
	return "http://" + own.String()
}
