// Package check tests whether binlogd could run with some settings, and says what to mend.
//
// Invariants:
//   - It changes nothing in the source, in etcd or in NATS.
//   - A test that could not be made is a warning, and never a pass.
package check

import (
	"context"
	"errors"
	"net"
	"os"
	"slices"
	"sync"

	"github.com/binlogd/binlogd/internal/config"
	"github.com/binlogd/binlogd/internal/mysql/source"
)

// Level is the outcome of one test.
type Level string

// Fail means that binlogd cannot work as configured, or cannot use one of the
// listed servers. Warn is a weakness, advice, or a test that could not be made.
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
	// Steps takes the place of SQL where other servers or a wait must come between the statements.
	Steps []source.Step `json:"steps,omitempty"`
}

// Run makes every test that the servers' state allows. etcd and NATS may be missing from cfg.
func Run(ctx context.Context, cfg config.Config) []Finding {
	var (
		wg, sources sync.WaitGroup
		hosts       = make([]host, len(cfg.Source.Hosts))
		etcd        etcdCheck
		nats        natsCheck
	)
	for i, addr := range cfg.Source.Hosts {
		sources.Go(func() { hosts[i] = checkHost(ctx, cfg, addr) })
	}
	needsDefinitions := func() bool {
		sources.Wait()
		return slices.ContainsFunc(hosts, func(h host) bool { return h.conn != nil && h.conn.NeedsDefinitions(cfg) })
	}
	wg.Go(func() { etcd = checkEtcd(ctx, cfg) })
	wg.Go(func() { nats = checkNATS(ctx, cfg, needsDefinitions) })
	findings := checkSettings(cfg)
	sources.Wait()
	wg.Wait()

	for _, h := range hosts {
		findings = append(findings, h.findings...)
	}
	return slices.Concat(findings, etcd.findings, nats.findings, checkEnvironment(ctx, cfg, hosts, etcd, nats))
}

// A report collects the findings about one target.
type report struct {
	target, addr string
	findings     []Finding
}

func (r *report) add(level Level, item, text, remedy string, sql ...string) {
	r.findings = append(r.findings, Finding{Level: level, Target: r.target, Addr: r.addr, Item: item, Text: text, Remedy: remedy, SQL: sql})
}

func (r *report) pass(item, text string) { r.add(Pass, item, text, "") }

// passIfClean passes an item, unless there is a finding about it already.
func (r *report) passIfClean(item, text string) {
	if !slices.ContainsFunc(r.findings, func(f Finding) bool { return f.Item == item }) {
		r.pass(item, text)
	}
}

// unchecked warns that an item could not be tested.
func (r *report) unchecked(item, why, remedy string, sql ...string) {
	r.add(Warn, item, "not checked: "+why, remedy, sql...)
}

// answered reports whether err is nil. If not, the item counts as not checked.
func (r *report) answered(item string, err error) bool {
	if err != nil {
		r.unchecked(item, err.Error(), "")
	}
	return err == nil
}

// transport reports whether a connection to addr is safe from eavesdroppers.
func (r *report) transport(encrypted bool, addr, remedy string) {
	host, _, _ := net.SplitHostPort(addr) // an odd address is no loopback
	switch {
	case encrypted:
		r.pass("tls", "the connection is encrypted")
	case host == "localhost" || net.ParseIP(host).IsLoopback():
		r.pass("tls", "not encrypted, on loopback")
	default:
		r.add(Warn, "tls", "the connection is not encrypted", remedy)
	}
}

// nearlyFull reports whether four fifths of a limit are used, which leaves time to act.
func nearlyFull(used, limit int64) bool { return limit > 0 && used >= limit-limit/5 }

func checkSettings(cfg config.Config) []Finding {
	r := report{target: "settings"}
	for _, warning := range cfg.Warnings {
		r.add(Warn, "values", warning, "")
	}
	r.passIfClean("values", "all are valid")
	if err := tryWriting(cfg.SpoolDir); err != nil {
		r.add(Fail, "spool_dir", "a large transaction could not be held on disk: "+err.Error(), "Set spool_dir to a writable directory")
	}
	r.passIfClean("spool_dir", "writable")
	return r.findings
}

func tryWriting(dir string) error {
	f, err := os.CreateTemp(dir, "binlogd-")
	if err != nil {
		return err
	}
	_, err = f.WriteString("check")
	return errors.Join(err, f.Close(), os.Remove(f.Name()))
}
