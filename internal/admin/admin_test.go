package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
)

// replica records the last order, and reports it as its position.
type replica struct {
	order string
	err   error
}

func (r *replica) Status(context.Context) api.Status {
	return api.Status{Env: "prod", Position: r.order}
}

func (r *replica) Activity(context.Context) api.Activity { return api.Activity{} }

func (r *replica) Alive() bool { return true }
func (r *replica) Ready() bool { return false }

func (r *replica) Disconnect(_ context.Context, by, reason string, d time.Duration, _ api.Replacement) error {
	r.order = fmt.Sprintf("disconnect %s %q %v", by, reason, d)
	return r.err
}

func (r *replica) Connect(_ context.Context, by string) error {
	r.order = "connect " + by
	return r.err
}

func (r *replica) Switchover(_ context.Context, by, to string) error {
	r.order = fmt.Sprintf("switchover %s %q", by, to)
	return r.err
}

func (r *replica) Position(context.Context) api.Position { return api.Position{Position: r.order} }

func (r *replica) Move(_ context.Context, by string, m api.Move) (api.Moved, error) {
	r.order = fmt.Sprintf("move %s %+v", by, m)
	return api.Moved{Position: r.order}, r.err
}

func (r *replica) Definition(_ context.Context, db, table string) (api.Definition, error) {
	return api.Definition{DB: db, Table: table}, r.err
}

func (r *replica) SetDefinition(_ context.Context, by, db, table string, request api.DefinitionRequest) (api.Definition, error) {
	r.order = fmt.Sprintf("schema %s %s %s %+v", by, db, table, request)
	return api.Definition{DB: db, Table: table}, r.err
}

func (r *replica) Snapshot(_ context.Context, by string, request api.SnapshotRequest) (api.Snapshot, error) {
	r.order = fmt.Sprintf("snapshot %s %+v", by, request)
	return api.Snapshot{}, r.err
}

func (r *replica) CancelSnapshot(_ context.Context, id string) (api.Snapshot, error) {
	r.order = "cancel " + id
	return api.Snapshot{}, r.err
}

func routes(r *replica, token config.Secret, log *strings.Builder) http.Handler {
	metrics := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusOK) })
	return Handler(Options{Replica: r, Orders: r, Metrics: metrics, Token: token, Log: slog.New(slog.NewTextHandler(log, nil))})
}

// send hands the handler a loopback request. A header may also be Host or From, the client's address.
func send(t *testing.T, h http.Handler, route, body string, headers ...string) *httptest.ResponseRecorder {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	req := httptest.NewRequestWithContext(t.Context(), method, path, strings.NewReader(body))
	req.Host, req.RemoteAddr = "127.0.0.1:8470", "127.0.0.1:1"
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Host":
			req.Host = value
		case "From":
			req.RemoteAddr = value
		case "":
		default:
			req.Header.Set(name, value)
		}
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, req)
	var failure struct{ Error string }
	if w.Code >= 400 && (json.Unmarshal(w.Body.Bytes(), &failure) != nil || failure.Error == "") {
		t.Errorf("%s: the body of a %d is %q", route, w.Code, w.Body)
	}
	return w
}

func TestAccess(t *testing.T) {
	const remote, bearer, connect, status = "From: 192.0.2.1:1", "Authorization: Bearer s3cret", "POST /v1/connect", "GET /v1/status"
	for _, c := range []struct {
		token          config.Secret
		route, headers string
		want           int
	}{
		{"", connect, "", 200},
		{"", connect, "Host: LOCALHOST:8470", 200},
		{"", connect, "Host: [::1]:8470|From: [::1]:1", 200},
		{"", connect, "Origin: http://127.0.0.1:8470|Sec-Fetch-Site: same-origin", 200},
		{"", status, remote + "|Host: a:8470", 200},
		{"", connect, remote, 403},
		{"", connect, "Host: 127.0.0.1.example.com", 403},
		{"", connect, "X-Forwarded-For: 192.0.2.1", 403},
		{"", connect, "Origin: http://example.com", 403},
		{"", connect, "Origin: null", 403},
		{"", connect, "Sec-Fetch-Site: same-site", 403},
		{"", status, "Sec-Fetch-Site: cross-site", 403},
		{"s3cret", connect, remote + "|Host: a|" + bearer, 200},
		{"s3cret", connect, bearer + "|Sec-Fetch-Site: cross-site", 403},
		{"s3cret", connect, "", 401},
		{"s3cret", connect, bearer + "x", 401},
		{"s3cret", connect, "Authorization: Basic s3cret", 401},
		{"s3cret", status, "", 401},
		{"s3cret", "GET /%761/status", "", 401},
		{"s3cret", "GET /v1/other", "", 401},
		{"s3cret", "GET /healthz", remote, 200},
		{"s3cret", "GET /readyz", remote, 503},
		{"s3cret", "GET /metrics", remote, 200},
		{"s3cret", "GET /v1/activity", "", 401},
		{"s3cret", "GET /v1/activity", bearer, 200},
		{"s3cret", "GET /", remote + "|Sec-Fetch-Site: cross-site", 200},
		{"s3cret", "GET /page/main.js", remote, 200},
		{"", "GET /page/other.js", "", 404},
		{"", "GET /page/..%2Fpage.go", "", 404},
		{"", "POST /", "", 405},
		{"", "GET /other", "", 404},
		{"", "GET /v1/other", "", 404},
		{"", "GET /v1/connect", "", 405},
		{"", "POST /healthz", "", 405},
	} {
		var r replica
		var log strings.Builder
		got := send(t, routes(&r, c.token, &log), c.route, "", strings.Split(c.headers, "|")...).Code
		if ordered := r.order != ""; got != c.want || ordered != (c.route == connect && c.want == 200) {
			t.Errorf("%s with %q: got %d and the order %q, want %d", c.route, c.headers, got, r.order, c.want)
		}
		if strings.Contains(log.String(), "s3cret") {
			t.Errorf("the log holds the token: %s", &log)
		}
	}
}

func TestProfilesAreOffByDefaultAndGuarded(t *testing.T) {
	const heap, bearer = "GET /debug/pprof/heap", "Authorization: Bearer s3cret"
	off := routes(&replica{}, "s3cret", &strings.Builder{})
	on := Handler(Options{Replica: &replica{}, Metrics: http.NotFoundHandler(), Token: "s3cret", Pprof: true})
	cmdline, request := httptest.NewRecorder(), httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/debug/pprof/cmdline", nil)
	request.Header.Set("Authorization", "Bearer s3cret")
	on.ServeHTTP(cmdline, request)
	got := []int{send(t, off, heap, "", bearer).Code, send(t, on, heap, "").Code, send(t, on, heap, "", bearer).Code, cmdline.Code}
	if want := []int{404, 401, 200, 404}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBodies(t *testing.T) {
	for _, c := range []struct {
		route, body string
		code        int
		order       string
	}{
		{"disconnect", "", 200, `disconnect 127.0.0.1 "" 0s`},
		{"disconnect", `{"by": "ops", "reason": "a\nb", "for": "30m"}` + "\n", 200, `disconnect ops (127.0.0.1) "a\nb" 30m0s`},
		{"switchover", `{"to": "b"}`, 200, `switchover 127.0.0.1 "b"`},
		{"disconnect", `{"duration": "30m"}`, 400, ""},
		{"disconnect", `{"for": 30}`, 400, ""},
		{"disconnect", `{"for": "30"}`, 400, ""},
		{"disconnect", `{"for": "0s"}`, 400, ""},
		{"disconnect", `{"for": "-1m"}`, 400, ""},
		{"disconnect", `{"for": "1m"`, 400, ""},
		{"disconnect", `{} {"for": "1m"}`, 400, ""},
		{"disconnect", `for=1m`, 400, ""},
		{"connect", `[]`, 400, ""},
		{"disconnect", `{"reason": "` + strings.Repeat("x", 1025) + `"}`, 400, ""},
		{"disconnect", `{"reason": "` + strings.Repeat("x", 64<<10) + `"}`, 413, ""},
	} {
		var r replica
		var log strings.Builder
		w := send(t, routes(&r, "", &log), "POST /v1/"+c.route, c.body)
		if w.Code != c.code || r.order != c.order {
			t.Errorf("%.40s: got %d and the order %q: %s", c.body, w.Code, r.order, w.Body)
		}
		if logged := regexp.MustCompile("order=" + c.route + ".* by=.*127.0.0.1"); c.code == 200 && !logged.MatchString(log.String()) {
			t.Errorf("the log does not say who did what: %s", &log)
		}
	}
}

// serve returns a client of a real server.
func serve(t *testing.T, h http.Handler) Client {
	t.Helper()
	s, err := Listen(t.Context(), config.Admin{Listen: "127.0.0.1:0"})
	if err != nil {
		t.Fatal(err)
	}
	done := make(chan error)
	go func() { done <- s.Serve(t.Context(), h, slog.New(slog.DiscardHandler)) }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	return Client{URL: s.Advertised(), Token: "s3cret"}
}

func TestClientGetsTheStatusOrTheRefusal(t *testing.T) {
	status, err := serve(t, routes(&replica{}, "s3cret", new(strings.Builder))).Switchover(t.Context(), SwitchoverOrder{By: "ops", To: "b"})
	if err != nil || status.Position != `switchover ops (127.0.0.1) "b"` || status.Members == nil {
		t.Errorf("got %+v, %v", status, err)
	}
	for code, kind := range map[int]error{
		400: api.ErrInvalid, 409: api.ErrConflict, 503: api.ErrUnavailable, 504: api.ErrUnconfirmed, 500: errors.New("other"),
	} {
		r := &replica{err: fmt.Errorf("%w: detail", kind)}
		_, err := serve(t, routes(r, "s3cret", new(strings.Builder))).Connect(t.Context(), ConnectOrder{})
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code != code || refusal.Message != r.err.Error() {
			t.Errorf("%v gave %v, want HTTP %d", kind, err, code)
		}
	}
}

func TestClientTakesNoOtherAnswerForSuccess(t *testing.T) {
	target := serve(t, routes(&replica{}, "", new(strings.Builder)))
	for _, h := range []http.Handler{
		http.RedirectHandler(target.URL+"/v1/status", http.StatusFound),
		http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("{}")) }),
	} {
		if _, err := serve(t, h).Disconnect(t.Context(), DisconnectOrder{}); err == nil || !strings.Contains(err.Error(), "check the URL") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAdvertised(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	for bound, want := range map[string]string{
		"[::]:1": "http://" + host + ":1", "0.0.0.0:1": "http://" + host + ":1", "[::1]:1": "http://[::1]:1",
	} {
		if got, err := advertised("http", bound); err != nil || got != want {
			t.Errorf("%s gave %s, %v, want %s", bound, got, err, want)
		}
	}
}
