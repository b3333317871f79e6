package schemas

import (
	"io"
	"mime"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/binlogd/binlogd/internal/testbed/rig"
)

const token = "token-for-the-schemas"

// reply is an OpenAPI response or request body.
type reply struct {
	Ref     string `yaml:"$ref"`
	Content map[string]struct {
		Schema struct {
			Ref string `yaml:"$ref"`
		}
	}
}

type operation struct {
	method, path string
	RequestBody  *reply `yaml:"requestBody"`
	Responses    map[string]reply
	seen         []string // status codes
}

// description checks exchanges with the admin API against the OpenAPI document.
type description struct {
	*document
	operations map[string]*operation // by their pattern in router
	router     *http.ServeMux
	responses  map[string]reply
}

func loadDescription(t *testing.T) *description {
	d := &description{document: load(t, openAPIFile), operations: map[string]*operation{}, router: http.NewServeMux()}
	var file struct {
		Paths      map[string]map[string]yaml.Node
		Components struct{ Responses map[string]reply }
	}
	check(t, yaml.Unmarshal(d.source, &file))
	d.responses = file.Components.Responses
	for route, item := range file.Paths {
		delete(item, "parameters")
		for method, node := range item {
			op := &operation{method: strings.ToUpper(method), path: route}
			check(t, node.Decode(op))
			pattern := op.method + " " + route
			if strings.HasSuffix(route, "/") {
				pattern += "{$}"
			}
			d.operations[pattern] = op
			d.router.Handle(pattern, http.NotFoundHandler())
		}
	}
	return d
}

// exchange is a request and its answer.
type exchange struct {
	request *http.Request
	body    string
	code    int
	header  http.Header
	answer  []byte
	err     error
}

// send takes a line such as "PUT /v1/position {}", and headers such as "Origin: x". It may run on any goroutine.
func send(t *testing.T, r *rig.Replica, line string, headers ...string) (x exchange) {
	method, rest, _ := strings.Cut(line, " ")
	target, body, _ := strings.Cut(rest, " ")
	x.body = body
	x.request, x.err = http.NewRequestWithContext(t.Context(), method, r.URL+target, strings.NewReader(body))
	if x.err != nil {
		return x
	}
	for _, header := range append([]string{"Authorization: Bearer " + token}, headers...) {
		name, value, _ := strings.Cut(header, ": ")
		x.request.Header.Set(name, value)
	}
	response, err := (&http.Client{Timeout: rig.Patience}).Do(x.request)
	x.err = err
	if err == nil {
		defer response.Body.Close()
		x.code, x.header = response.StatusCode, response.Header
		x.answer, x.err = io.ReadAll(response.Body)
	}
	return x
}

// require checks that an exchange has a status code and is as described, and returns its answer.
func (d *description) require(t *testing.T, code int, x exchange) []byte {
	t.Helper()
	check(t, x.err)
	name := x.request.Method + " " + x.request.URL.Path
	if x.code != code {
		t.Fatalf("%s gives %d, want %d: %s", name, x.code, code, x.answer)
	}
	_, pattern := d.router.Handler(x.request)
	op := d.operations[pattern]
	if op == nil {
		t.Fatalf("%s is not described", name)
	}
	response := op.Responses[strconv.Itoa(code)]
	if response.Ref != "" {
		response = d.responses[path.Base(response.Ref)]
	}
	mediaType, _, err := mime.ParseMediaType(x.header.Get("Content-Type"))
	check(t, err)
	content, ok := response.Content[mediaType]
	if !ok {
		t.Fatalf("%s gives %d in %s, which is not described", name, code, mediaType)
	}
	if mediaType == "application/json" {
		d.requireOutput(t, content.Schema.Ref, x.answer)
	}
	if code == http.StatusOK && x.body != "" {
		check(t, d.published(op.RequestBody.Content["application/json"].Schema.Ref).Validate(parse(t, []byte(x.body))))
	}
	op.seen = append(op.seen, strconv.Itoa(code))
	return x.answer
}

// requireAllSeen leaves out the answers that only a bug in binlogd can cause, and those that package admin tests with a silent NATS.
func (d *description) requireAllSeen(t *testing.T) {
	for pattern, op := range d.operations {
		for code := range op.Responses {
			silent := code == "504" && strings.HasPrefix(op.path, "/v1/consumers/")
			if code != "500" && !silent && op.path+" "+code != "/healthz 503" && !slices.Contains(op.seen, code) {
				t.Errorf("no test has made %s give %s", pattern, code)
			}
		}
	}
}

// requireAllRoutes reads the routes from the source, since a ServeMux cannot
// list them, and their methods from the replica's refusal of another.
func (d *description) requireAllRoutes(t *testing.T, r *rig.Replica) {
	described := map[string][]string{}
	for _, op := range d.operations {
		described[op.path] = append(described[op.path], op.method)
	}
	files, err := filepath.Glob("../../internal/admin/*.go")
	check(t, err)
	registration := regexp.MustCompile(`(?:\broute\(\w+, |\.Handle(?:Func)?\()"([^"]+)"`)
	var routes []string
	for _, file := range slices.DeleteFunc(files, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
		source, err := os.ReadFile(file)
		check(t, err)
		for _, match := range registration.FindAllSubmatch(source, -1) {
			routes = append(routes, strings.TrimSuffix(string(match[1]), "{$}"))
		}
	}
	for _, route := range routes {
		if described[route] == nil && route != "/v1/" {
			t.Errorf("the route %s is not described", route)
		}
	}
	for route, methods := range described {
		if strings.HasPrefix(route, "/debug/pprof/") { // Go's handlers take any method
			continue
		}
		if !slices.Contains(routes, route) {
			t.Errorf("the route %s is not found in the source", route)
		}
		x := send(t, r, "OPTIONS "+route)
		check(t, x.err)
		slices.Sort(methods)
		if allowed := x.header.Get("Allow"); x.code != http.StatusMethodNotAllowed || allowed != strings.Join(methods, ", ") {
			t.Errorf("OPTIONS %s gives %d and allows %q, but %q are described", route, x.code, allowed, methods)
		}
		d.requireOutput(t, "#/components/schemas/Error", x.answer)
	}
	for _, unknown := range []string{"GET /unknown", "GET /v1/unknown"} {
		x := send(t, r, unknown)
		if x.code != http.StatusNotFound {
			t.Fatalf("%s gives %d (%v)", unknown, x.code, x.err)
		}
		d.requireOutput(t, "#/components/schemas/Error", x.answer)
	}
}
