package scan

import (
	"context"
	"time"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

// These make a SELECT take no locks, see only what is committed, and give values as
// they are stored. The sort settings are for keys on prefixes, which no index orders.
const (
	setIsolation = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY"
	setSession   = `SET SESSION autocommit = 1, time_zone = '+00:00', sql_mode = 'ALLOW_INVALID_DATES', character_set_results = NULL,
	sql_select_limit = 18446744073709551615, lock_wait_timeout = 10, max_sort_length = 65536, sort_buffer_size = 8388608,
	sql_quote_show_create = 1
	/*!80030 , show_gipk_in_create_table_and_information_schema = ON */`
)

// Dial returns a connection that is prepared for reading rows.
func Dial(ctx context.Context, cfg config.Source, addr string) (*source.Conn, error) {
	// A SELECT from a cold disk may be silent for longer than the binlog ever is.
	cfg.Timeout = max(cfg.Timeout, time.Minute)
	conn, err := source.Dial(ctx, cfg, addr)
	if err != nil {
		return nil, err
	}
	if err := Prepare(conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Prepare gives conn's session the settings that the rest of this package relies on.
func Prepare(conn *source.Conn) error {
	if _, err := conn.Query(setIsolation); err != nil {
		return err
	}
	_, err := conn.Query(setSession)
	return err
}
