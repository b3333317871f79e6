package admin

import (
	"embed"
	"net/http"
	"path"
)

//go:embed page
var pageFiles embed.FS

// pagePolicy lets the page load only its own files, and makes the browser
// refuse any attempt to turn a string into markup or script.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// page serves the status page's files. They hold no data, so they need no token.
func page(w http.ResponseWriter, r *http.Request) {
	name := "index.html"
	if file := r.PathValue("file"); file != "" {
		name = file
	}
	content, err := pageFiles.ReadFile("page/" + name)
	if err != nil {
		fail(w, http.StatusNotFound, "the status page has no such file")
		return
	}
	w.Header().Set("Content-Type", contentType(name))
	w.Header().Set("Content-Security-Policy", pagePolicy)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Referrer-Policy", "same-origin")
	w.Header().Set("Cache-Control", "no-cache")
	_, _ = w.Write(content) // fails only when the client is gone
}

// contentType does not ask package mime, whose answers the host's files can change.
func contentType(name string) string {
	switch path.Ext(name) {
	case ".js":
		return "text/javascript; charset=utf-8"
	case ".css":
		return "text/css; charset=utf-8"
	case ".svg":
		return "image/svg+xml"
	}
	return "text/html; charset=utf-8"
}
