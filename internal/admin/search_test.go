package admin

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
)

const (
	searchRoute = "POST /v1/search"
	searchBody  = `{"table": "shop.orders", "key": ["ada@example.com"], "by": "ops"}`
	withToken   = "Authorization: Bearer s3cret"
)

// silentNATS answers nothing.
type silentNATS struct{ jetstream.JetStream }

func (silentNATS) Conn() *nats.Conn { return nil }

func (silentNATS) Stream(ctx context.Context, _ string) (jetstream.Stream, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

func (silentNATS) Consumer(context.Context, string, string) (jetstream.Consumer, error) {
	return nil, context.DeadlineExceeded
}

func dialSilent(func(error)) (jetstream.JetStream, error) { return silentNATS{}, nil }

func streamRoutes(token config.Secret, dial Dialer, log *strings.Builder) http.Handler {
	return Handler(Options{
		Replica: &replica{}, Metrics: http.NotFoundHandler(), Env: "prod", Dial: dial, Token: token, Log: slog.New(slog.NewTextHandler(log, nil)),
	})
}

func TestSearchNeedsAToken(t *testing.T) {
	for _, c := range []struct {
		token        config.Secret
		header, says string
		want         int
	}{
		{"", "", "set admin.token, or run `binlogd find`", 403},
		{"", withToken, "set admin.token, or run `binlogd find`", 403},
		{"", "From: 192.0.2.1:1", "set admin.token", 403},
		{"s3cret", "", "token", 401},
		{"s3cret", withToken, "NATS is down", 503},
	} {
		var log strings.Builder
		dialled := false
		h := streamRoutes(c.token, func(func(error)) (jetstream.JetStream, error) {
			dialled = true
			return nil, errors.New("NATS is down")
		}, &log)
		w := send(t, h, searchRoute, searchBody, c.header)
		if w.Code != c.want || !strings.Contains(w.Body.String(), c.says) || dialled != (c.want == 503) {
			t.Errorf("%+v: got %d, and dialled is %v: %s", c, w.Code, dialled, w.Body)
		}
		if strings.Contains(log.String(), "ada@") || dialled != strings.Contains(log.String(), `table=orders by="ops (127.0.0.1)"`) {
			t.Errorf("%+v: the log is %s", c, &log)
		}
		offered := strings.Contains(send(t, h, "GET /v1/status", "", withToken).Body.String(), `"searchable":true`)
		if offered != (c.token != "") {
			t.Errorf("%+v: searchable is %v", c, offered)
		}
	}
}

func TestSearchesAreBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := streamRoutes("s3cret", dialSilent, new(strings.Builder))
		ctx, hangUp := context.WithCancel(t.Context())
		first := httptest.NewRequestWithContext(ctx, http.MethodPost, "/v1/search", strings.NewReader(searchBody))
		first.Header.Set("Authorization", "Bearer s3cret")
		go h.ServeHTTP(httptest.NewRecorder(), first)
		synctest.Wait()
		if w := send(t, h, searchRoute, searchBody, withToken); w.Code != http.StatusConflict {
			t.Errorf("a second search gets %d: %s", w.Code, w.Body)
		}

		hangUp()
		w := send(t, h, searchRoute, searchBody, withToken)
		var result api.SearchResult
		if err := json.Unmarshal(w.Body.Bytes(), &result); err != nil || result.History != nil ||
			len(result.CutShort) != 1 || !strings.Contains(result.CutShort[0].Text, "binlogd find") {
			t.Errorf("a search that runs out of time gets %d: %s", w.Code, w.Body)
		}
	})
}

func TestWrongRequestsAndSilenceOfNATS(t *testing.T) {
	h := streamRoutes("s3cret", dialSilent, new(strings.Builder))
	for _, c := range []struct {
		route, body, says string
		want              int
	}{
		{"search", `{"table": "shop.*", "key": ["1"]}`, `"field":"table"`, 400},
		{"search", `{"table": "shop.t"}`, `"field":"key"`, 400},
		{"search", `{"table": "shop.t", "key": ["1"], "since": "2999-01-01T00:00:00Z"}`, `"field":"since"`, 400},
		{"search", `{"table": "shop.t", "key": ["1"], "since": "2021-01-01T00:00:00Z", "until": "2020-01-01T00:00:00Z"}`, `"field":"until"`, 400},
		{"consumers/a/skip", ``, `"field":"plan"`, 400},
		{"consumers/a/rewind", `{"plan": {"consumer": "b", "to": 1}}`, `"field":"plan"`, 400},
		{"consumers/a/rewind/plan", `{"sequence": 1, "time": "2020-01-01T00:00:00Z"}`, "either", 400},
		{"consumers/a/rewind/plan", `{"sequence": -1}`, "whole number", 400},
		// A plan that fails has changed nothing, but an order may have.
		{"consumers/a/skip/plan", ``, "unavailable", 503},
		{"consumers/a/skip", `{"plan": {"consumer": "a", "stuck": {"sequence": 1}}}`, "not confirmed", 504},
		{"consumers/a/rewind", `{"plan": {"consumer": "a", "to": 1}}`, "not confirmed", 504},
	} {
		if w := send(t, h, "POST /v1/"+c.route, c.body, withToken); w.Code != c.want || !strings.Contains(w.Body.String(), c.says) {
			t.Errorf("%s %s: got %d: %s", c.route, c.body, w.Code, w.Body)
		}
	}
}
