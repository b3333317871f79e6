//go:build upgrade

package upgrade

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"go.yaml.in/yaml/v3"

	"github.com/binlogd/binlogd/internal/api"
	"github.com/binlogd/binlogd/internal/testbed/rig"
	"github.com/binlogd/binlogd/pkg/event"
)

// openAPI is the part of api/openapi.yaml that is compared.
type openAPI struct {
	Paths      map[string]map[string]yaml.Node
	Components struct {
		Schemas map[string]struct {
			Properties map[string]yaml.Node
			Enum       []string
		}
	}
}

func readOpenAPI(t *testing.T, b build) openAPI {
	t.Helper()
	var document openAPI
	check(t, yaml.Unmarshal([]byte(b.read(t, "api/openapi.yaml")), &document))
	if len(document.Paths) == 0 || len(document.Components.Schemas) == 0 {
		t.Fatalf("the %s OpenAPI document has no paths or no schemas", b.name)
	}
	return document
}

// TestFieldsOfTheAdminAPI compares the two OpenAPI documents. Package schemas holds the binary to the present one.
func TestFieldsOfTheAdminAPI(t *testing.T) {
	t.Parallel()
	schemas := readOpenAPI(t, present).Components.Schemas
	for name, was := range readOpenAPI(t, released).Components.Schemas {
		for field := range was.Properties {
			if _, ok := schemas[name].Properties[field]; !ok {
				t.Errorf("%s has lost the field %s", name, field)
			}
		}
		for _, value := range was.Enum {
			if !slices.Contains(schemas[name].Enum, value) {
				t.Errorf("%s has lost the value %s", name, value)
			}
		}
	}
}

// TestRoutesAndMetrics lets each build lead the same environment in turn, and asks both the same.
func TestRoutesAndMetrics(t *testing.T) {
	t.Parallel()
	env, mysql, nats := newEnv(t)
	env.Settings["admin.pprof"] = "true"
	ledger := rig.NewLedger(t, mysql, database)
	stream := rig.NewStream(t, nats.Conn(t), env.Name)

	// Some metrics have series only once there are events, a consumer and a snapshot.
	leader := released.start(t, env, "a")
	leader.Await(t, api.Streaming)
	_, err := nats.JetStream(t).CreateConsumer(t.Context(), event.StreamName(env.Name), jetstream.ConsumerConfig{Durable: "idle"})
	check(t, err)
	snapshot := startSnapshot(t, leader, api.SnapshotRequest{Tables: []string{database + "." + rig.LedgerTable}})
	awaitSnapshot(t, leader, snapshot, api.Done)
	ledger.Sync(t, stream)
	series := awaitDocumentedMetrics(t, leader)
	answers := callRoutes(t, leader, snapshot)
	leader.Stop(t)

	leader = present.start(t, env, "a")
	leader.Await(t, api.Streaming)
	ledger.Sync(t, stream)
	for route, got := range callRoutes(t, leader, snapshot) {
		switch want := answers[route]; {
		case want == http.StatusNotFound || want == http.StatusMethodNotAllowed:
			t.Errorf("the release answers its own route %s with %d", route, want)
		case got != want:
			t.Errorf("%s answered %d, and now answers %d", route, want, got)
		}
	}
	rig.Eventually(t, "every released series", func() error {
		exported := scrape(t, leader)
		missing := slices.DeleteFunc(slices.Clone(series), func(s string) bool { return slices.Contains(exported, s) })
		if len(missing) > 0 {
			return fmt.Errorf("these are gone or changed:\n%s", strings.Join(missing, "\n"))
		}
		return nil
	})
}

// callRoutes returns the status code of each operation in the released OpenAPI document.
// It changes nothing: orders have an unknown field, and the snapshot to cancel is over.
func callRoutes(t *testing.T, r *rig.Replica, snapshot string) map[string]int {
	t.Helper()
	parameters := strings.NewReplacer("{id}", snapshot, "{file}", "index.html", "{name}", "heap")
	codes := map[string]int{}
	for path, operations := range readOpenAPI(t, released).Paths {
		delete(operations, "parameters")
		target := parameters.Replace(path)
		if path == "/debug/pprof/profile" {
			target += "?seconds=1"
		}
		for method := range operations {
			method = strings.ToUpper(method)
			var body string
			if method == http.MethodPost || method == http.MethodPut {
				body = `{"unknown": true}`
			}
			codes[method+" "+path], _ = r.Request(t, method, target, body)
		}
	}
	return codes
}

var (
	documentedMetric = regexp.MustCompile("`(binlogd_\\w+)`")
	versionLabel     = regexp.MustCompile(`version="[^"]*"`)
)

// awaitDocumentedMetrics returns the first scrape of a released replica that has every metric in its manual.
func awaitDocumentedMetrics(t *testing.T, r *rig.Replica) []string {
	t.Helper()
	names := documentedMetric.FindAllStringSubmatch(released.read(t, "docs/metrics.md"), -1)
	if len(names) == 0 {
		t.Fatal("found no metrics in the released manual")
	}
	var series []string
	rig.Eventually(t, "the release to export all that its manual lists", func() error {
		series = scrape(t, r)
		for _, name := range names {
			if !slices.ContainsFunc(series, func(s string) bool { return strings.HasPrefix(s, name[1]+"{") }) {
				return fmt.Errorf("it lacks %s", name[1])
			}
		}
		return nil
	})
	return series
}

// scrape returns the type of each metric, and each series without its value. Labels keep their values, apart from
// versions. So the digest of the settings is compared too, which replicas of the two builds must agree on.
func scrape(t *testing.T, r *rig.Replica) []string {
	t.Helper()
	code, body := r.Request(t, http.MethodGet, "/metrics", "")
	if code != http.StatusOK {
		t.Fatalf("%s answers a scrape with %d: %s", r.Name, code, body)
	}
	var series []string
	for line := range strings.SplitSeq(string(body), "\n") {
		switch {
		case strings.HasPrefix(line, "# TYPE binlogd_"):
			series = append(series, line)
		case strings.HasPrefix(line, "binlogd_"):
			series = append(series, versionLabel.ReplaceAllString(line[:strings.LastIndex(line, " ")], `version="…"`))
		}
	}
	return series
}

func startSnapshot(t *testing.T, r *rig.Replica, request api.SnapshotRequest) (id string) {
	t.Helper()
	body, err := json.Marshal(request)
	check(t, err)
	code, answer := r.Request(t, http.MethodPost, "/v1/snapshots", string(body))
	var snapshot api.Snapshot
	if err := json.Unmarshal(answer, &snapshot); err != nil || code != http.StatusOK {
		t.Fatalf("%s answers %s with %d: %s", r.Name, body, code, answer)
	}
	return snapshot.ID
}

func awaitSnapshot(t *testing.T, r *rig.Replica, id string, state api.SnapshotState) api.Snapshot {
	t.Helper()
	matches := func(s api.Snapshot) bool { return s.ID == id && s.State == state }
	status := r.AwaitStatus(t, "have the snapshot "+string(state), func(s api.Status) bool {
		return slices.ContainsFunc(s.Snapshots, matches)
	})
	return status.Snapshots[slices.IndexFunc(status.Snapshots, matches)]
}
