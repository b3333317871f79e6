package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// guard applies the access rules of everything under /v1.
func (h *handler) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		changes := r.Method != http.MethodGet && r.Method != http.MethodHead
		var code int
		var why string
		switch {
		case crossSite(r):
			code, why = http.StatusForbidden, "requests from other sites' pages are refused"
		case h.Token != "" && !hasToken(r, string(h.Token)):
			w.Header().Set("WWW-Authenticate", `Bearer realm="binlogd"`)
			code, why = http.StatusUnauthorized, "the token is missing or wrong; send admin.token as Authorization: Bearer"
		case h.Token == "" && changes && !local(r):
			code, why = http.StatusForbidden, "without admin.token, changes are taken only from this host, at localhost or a loopback address; "+
				"set admin.token to allow others"
		default:
			next.ServeHTTP(w, r)
			return
		}
		if changes {
			h.Log.Warn("admin request refused", "path", clip(r.URL.Path), "client", client(r), "status", code)
		}
		fail(w, code, why)
	})
}

// crossSite reports whether a request comes from another site's page.
// The standard library checks only writes, so a read is passed to it as one.
func crossSite(r *http.Request) bool {
	write := *r
	write.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&write) != nil
}

func hasToken(r *http.Request, token string) bool {
	scheme, given, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	// Comparing digests keeps the token's length out of the timing too.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256([]byte(token))
	return strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(got[:], want[:]) == 1
}

// local reports whether the request began on this host. That it came over loopback is not enough.
// A page whose DNS name was pointed at 127.0.0.1 does so too, but names its own host. So does a proxy, on behalf of anyone.
func local(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	forwarded := r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != ""
	return !forwarded && loopback(client(r)) && (strings.EqualFold(host, "localhost") || loopback(host))
}

func loopback(ip string) bool {
	addr, err := netip.ParseAddr(ip)
	return err == nil && addr.IsLoopback()
}

func client(r *http.Request) string { return (&url.URL{Host: r.RemoteAddr}).Hostname() }

// clip shortens text from a client, for the log or an error.
func clip(text string) string { return strings.ToValidUTF8(text[:min(len(text), 100)], "") }
