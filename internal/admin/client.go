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
	"time"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/config"
)

// Client calls one replica's admin API. Each order returns the status after it.
type Client struct {
	URL   string // without a final slash
	Token config.Secret
}

// Error is a replica's refusal.
type Error struct {
	Code    int // of HTTP
	Message string
}

func (e *Error) Error() string { return e.Message }

// Status describes the replica's environment.
func (c Client) Status(ctx context.Context) (api.Status, error) {
	return c.call(ctx, http.MethodGet, "/v1/status", nil)
}

// Disconnect makes the environment stop reading its source.
func (c Client) Disconnect(ctx context.Context, o DisconnectOrder) (api.Status, error) {
	return c.post(ctx, "/v1/disconnect", o)
}

// Connect ends a disconnect, or retries after a halt.
func (c Client) Connect(ctx context.Context, o ConnectOrder) (api.Status, error) {
	return c.post(ctx, "/v1/connect", o)
}

// Switchover moves the leadership to a standby.
func (c Client) Switchover(ctx context.Context, o SwitchoverOrder) (api.Status, error) {
	return c.post(ctx, "/v1/switchover", o)
}

func (c Client) post(ctx context.Context, path string, o order) (api.Status, error) {
	body, err := json.Marshal(o)
	if err != nil {
		return api.Status{}, err
	}
	return c.call(ctx, http.MethodPost, path, body)
}

func (c Client) call(ctx context.Context, method, path string, body []byte) (api.Status, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.URL+path, bytes.NewReader(body))
	if err != nil {
		return api.Status{}, err
	}
	req.Header.Set("Content-Type", "application/json")
	if c.Token != "" {
		req.Header.Set("Authorization", "Bearer "+string(c.Token))
	}
	client := http.Client{
		Timeout: orderTimeout + 10*time.Second,
		// A redirect turns an order into a GET, whose answer could pass for success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	resp, err := client.Do(req)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	if err != nil {
		return api.Status{}, fmt.Errorf("no answer from %s: %w", c.URL, err)
	}
	defer resp.Body.Close()

	// A status and an error both have the field "error".
	var status api.Status
	err = json.NewDecoder(io.LimitReader(resp.Body, 4<<20)).Decode(&status)
	switch {
	case err == nil && resp.StatusCode == http.StatusOK && status.Env != "":
		return status, nil
	case err == nil && resp.StatusCode != http.StatusOK && status.Error != "":
		return api.Status{}, fmt.Errorf("%s: %w", c.URL, &Error{Code: resp.StatusCode, Message: status.Error})
	}
	return api.Status{}, fmt.Errorf("%s answered HTTP %d, but not as binlogd's admin API does; check the URL", c.URL, resp.StatusCode)
}
