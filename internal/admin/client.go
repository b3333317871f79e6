package admin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
)

// Client calls one replica's admin API.
type Client struct {
	URL   string // without a final slash
	Token config.Secret
	TLS   *config.TLS // nil to allow HTTP, and to trust the system's authorities for HTTPS
}

// Error is a replica's refusal.
type Error struct {
	Code    int // of HTTP
	Message string
}

func (e *Error) Error() string { return e.Message }

// Status describes the replica's environment.
func (c Client) Status(ctx context.Context) (api.Status, error) {
	return call[api.Status](ctx, c, http.MethodGet, "/v1/status", nil)
}

// Activity returns the leader's recent figures.
func (c Client) Activity(ctx context.Context) (api.Activity, error) {
	return call[api.Activity](ctx, c, http.MethodGet, "/v1/activity", nil)
}

// Disconnect makes the environment stop reading its source.
func (c Client) Disconnect(ctx context.Context, o DisconnectOrder) (api.Status, error) {
	return call[api.Status](ctx, c, http.MethodPost, "/v1/disconnect", o)
}

// Connect ends a disconnect, or retries after a halt.
func (c Client) Connect(ctx context.Context, o ConnectOrder) (api.Status, error) {
	return call[api.Status](ctx, c, http.MethodPost, "/v1/connect", o)
}

// Switchover moves the leadership to a standby.
func (c Client) Switchover(ctx context.Context, o SwitchoverOrder) (api.Status, error) {
	return call[api.Status](ctx, c, http.MethodPost, "/v1/switchover", o)
}

// Position tells how far the environment has published.
func (c Client) Position(ctx context.Context) (api.Position, error) {
	return call[api.Position](ctx, c, http.MethodGet, "/v1/position", nil)
}

// Move changes the position.
func (c Client) Move(ctx context.Context, o MoveOrder) (api.Moved, error) {
	return call[api.Moved](ctx, c, http.MethodPut, "/v1/position", o)
}

// Snapshot asks for a snapshot.
func (c Client) Snapshot(ctx context.Context, o SnapshotOrder) (api.Snapshot, error) {
	return call[api.Snapshot](ctx, c, http.MethodPost, "/v1/snapshots", o)
}

// Snapshots lists the environment's snapshots.
func (c Client) Snapshots(ctx context.Context) (api.Snapshots, error) {
	return call[api.Snapshots](ctx, c, http.MethodGet, "/v1/snapshots", nil)
}

// CancelSnapshot ends a snapshot where it is.
func (c Client) CancelSnapshot(ctx context.Context, id string, o CancelOrder) (api.Snapshot, error) {
	return call[api.Snapshot](ctx, c, http.MethodDelete, "/v1/snapshots/"+url.PathEscape(id), o)
}

// Definition tells what a table's rows are read under.
func (c Client) Definition(ctx context.Context, db, table string) (api.Definition, error) {
	return call[api.Definition](ctx, c, http.MethodGet, definitionPath(db, table), nil)
}

// SetDefinition supplies a table's definition.
func (c Client) SetDefinition(ctx context.Context, db, table string, o DefinitionOrder) (api.Definition, error) {
	return call[api.Definition](ctx, c, http.MethodPut, definitionPath(db, table), o)
}

// definitionPath escapes dots too, since a table can be called "..".
func definitionPath(db, table string) string {
	return strings.ReplaceAll("/v1/schema/"+url.PathEscape(db)+"/"+url.PathEscape(table), ".", "%2E")
}

// call sends o, unless that is nil, and reads the answer.
func call[T any](ctx context.Context, c Client, method, path string, o order) (answer T, err error) {
	var body []byte
	if o != nil {
		body, err = json.Marshal(o)
		if err != nil {
			return answer, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+string(c.Token))
	}
	resp, err := c.send(req)
	if err != nil {
		return answer, err
	}
	defer resp.Body.Close()

	decoder := json.NewDecoder(io.LimitReader(resp.Body, 4<<20))
	var refusal errorBody
	switch {
	case resp.Header.Get(apiHeader) == "":
	case resp.StatusCode < http.StatusMultipleChoices && decoder.Decode(&answer) == nil:
		return answer, nil
	case resp.StatusCode >= http.StatusBadRequest && decoder.Decode(&refusal) == nil && refusal.Error != "":
		return answer, fmt.Errorf("%s: %w", c.URL, &Error{Code: resp.StatusCode, Message: refusal.Error})
	}
	return answer, fmt.Errorf("%s answered HTTP %d, but not as binlogd's admin API does; check the URL, and whether it should be https://",
		c.URL, resp.StatusCode)
}

func (c Client) send(req *http.Request) (*http.Response, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if c.TLS != nil {
		if req.URL.Scheme != "https" {
			return nil, fmt.Errorf("%s is not HTTPS although admin.tls is on; "+
				"give that replica a certificate, or remove the admin.tls settings", c.URL)
		}
		var err error
		transport.TLSClientConfig, err = c.TLS.Client()
		if err != nil {
			return nil, err
		}
	}
	client := http.Client{
		Transport: transport,
		Timeout:   orderTimeout + 10*time.Second,
		// A redirect turns an order into a GET, whose answer could pass for success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if err == nil {
		return resp, nil
	}
	if remedy := config.TLSRemedy("admin", err); remedy != "" {
		err = fmt.Errorf("%w; %s", err, remedy)
	}
	return nil, fmt.Errorf("no answer from %s: %w", c.URL, err)
}
