// Package check tests whether binlogd could run with some settings, and changes nothing.
package check

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/binlogd/binlogd/internal/config"
)

// Level is the outcome of one test.
type Level string

// Fail means that binlogd cannot work as configured, or cannot use one of the
// listed servers. Warn is a weakness, or a test that could not be made.
const (
	Pass Level = "pass"
	Warn Level = "warn"
	Fail Level = "fail"
)

// Finding is one outcome. An item can have several.
type Finding struct {
	Level Level `json:"level"`
	// Target is what was tested: "settings", "source", "etcd", "nats" or "environment".
	Target string `json:"target"`
	// Addr is set if the finding is about one of the target's servers.
	Addr   string   `json:"address,omitempty"`
	Item   string   `json:"item"`
	Text   string   `json:"text"`
	Remedy string   `json:"remedy,omitempty"`
	SQL    []string `json:"sql,omitempty"`
}

// Run makes every test that the servers' state allows. etcd and NATS may be missing from cfg.
func Run(ctx context.Context, cfg config.Config) []Finding {
	var (
		wg    sync.WaitGroup
		hosts = make([]host, len(cfg.Source.Hosts))
		etcd  etcdCheck
		nats  natsCheck
	)
	for i, addr := range cfg.Source.Hosts {
		wg.Go(func() { hosts[i] = checkHost(ctx, cfg, addr) })
	}
	wg.Go(func() { etcd = checkEtcd(ctx, cfg) })
	wg.Go(func() { nats = checkNATS(ctx, cfg) })
	findings := checkSettings(cfg)
	wg.Wait()

	for _, h := range hosts {
		findings = append(findings, h.findings...)
	}
	return slices.Concat(findings, etcd.findings, nats.findings, checkEnvironment(ctx, cfg, hosts, etcd, nats))
}

// sheet collects the findings about one target.
type sheet struct {
	target, addr string
	findings     []Finding
}

func (s *sheet) add(level Level, item, text, remedy string, sql ...string) {
	s.findings = append(s.findings, Finding{Level: level, Target: s.target, Addr: s.addr, Item: item, Text: text, Remedy: remedy, SQL: sql})
}

func (s *sheet) pass(item, text string) { s.add(Pass, item, text, "") }

// otherwise passes an item about which nothing was found.
func (s *sheet) otherwise(item, text string) {
	if !slices.ContainsFunc(s.findings, func(f Finding) bool { return f.Item == item }) {
		s.pass(item, text)
	}
}

func (s *sheet) unchecked(item, why, remedy string, sql ...string) {
	s.add(Warn, item, "not checked: "+why, remedy, sql...)
}

// answered reports whether err is nil. If not, the item counts as not checked.
func (s *sheet) answered(item string, err error) bool {
	if err != nil {
		s.unchecked(item, err.Error(), "")
	}
	return err == nil
}

// transport judges whether a connection to addr is safe from eavesdroppers.
func (s *sheet) transport(encrypted bool, addr, remedy string) {
	host, _, _ := net.SplitHostPort(addr) // an odd address is no loopback
	switch {
	case encrypted:
		s.pass("tls", "the connection is encrypted")
	case host == "localhost" || net.ParseIP(host).IsLoopback():
		s.pass("tls", "not encrypted, on loopback")
	default:
		s.add(Warn, "tls", "the connection is not encrypted", remedy)
	}
}

// nearlyFull leaves time to act before a limit is reached.
func nearlyFull(used, limit int64) bool { return limit > 0 && used >= limit-limit/5 }

func checkSettings(cfg config.Config) []Finding {
	s := sheet{target: "settings"}
	for _, warning := range cfg.Warnings {
		s.add(Warn, "values", warning, "")
	}
	s.otherwise("values", "all are valid")
	if err := tryWriting(cfg.SpoolDir); err != nil {
		s.add(Fail, "spool_dir", "a large transaction could not be held on disk: "+err.Error(), "Set spool_dir to a writable directory")
	}
	s.otherwise("spool_dir", "writable")
	return s.findings
}

func tryWriting(dir string) error {
	f, err := os.CreateTemp(dir, "binlogd-")
	if err != nil {
		return err
	}
	_, err = f.WriteString("check")
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}
