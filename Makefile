GOLANGCI_VERSION := v2.15.0
GOLANGCI := .tools/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

# The end-to-end tests mostly wait, so more of them than cores can run at once.
TESTFLAGS ?= -parallel 4
PACKAGES ?= ./...

.PHONY: build dist test test-matrix test-definitions test-large-file test-mutants test-alerts test-page test-java test-interop test-upgrade lint lint-page demo chaos chaos-consumers chaos-copies bench soak clean

# Build bin/binlogd.
build:
	CGO_ENABLED=0 go build -o bin/binlogd ./cmd/binlogd

# Build release archives in dist/: make dist VERSION=v1.2.3 PLATFORMS=linux/arm64. Both are optional.
dist:
	scripts/dist.sh

# Run unit and end-to-end tests against real servers. MySQL is the one named by
# BINLOGD_TEST_MYSQLD, else mysqld on PATH, else it is installed under .tools.
test:
	GORACE=atexit_sleep_ms=0 go test -race -vet=off -count=1 -timeout 20m $(TESTFLAGS) $(PACKAGES)

# Run the tests that depend on the server against each of SERVERS, which are installed under .tools.
# A server has GTIDs and row metadata unless it is named with another setup. See docs/develop/testing.md.
SERVERS ?= 8.0.21 8.0.33 8.4.2 9.6.0 mariadb \
	5.7.20:as-installed 8.0.21:as-installed:short 8.4.2:as-installed 9.6.0:as-installed:short mariadb:as-installed
test-matrix:
	scripts/test-matrix.sh $(SERVERS)

# Read random DDL and rows with and without row metadata, and compare: make test-definitions SEED=7 STATEMENTS=10000.
test-definitions:
	go test -count=1 -v -timeout 0 -run RandomDDL ./test/definitions \
		-seed $(or $(SEED),$$(date +%s)) -statements $(or $(STATEMENTS),10000)

# Keep a copy through random writes and faults, for longer than make test does: make chaos-copies SEED=7 ROUNDS=30.
chaos-copies:
	go test -count=1 -v -timeout 0 -run ACopyMendsItself ./test/copies -seed $(or $(SEED),$$(date +%s)) -rounds $(or $(ROUNDS),30)

# Read a binlog file of over 4 GiB by file and offset. It needs 9 GiB of disk.
test-large-file:
	go test -tags large -count=1 -v -timeout 20m -run Past4GiB ./test/filepos

# Put faults into the writer and the resume rule, and see that the simulation finds each.
test-mutants:
	go test -tags mutants -count=1 -v -run Mutants ./internal/replica/lifecycle

# Check the alert rules. promtool comes with Prometheus.
PROMTOOL ?= promtool
test-alerts:
	$(PROMTOOL) check rules configs/alerts.yaml
	$(PROMTOOL) test rules configs/alerts_test.yaml

# Check the types of the status page's scripts, and lint them. It needs node and npm.
# Go's ./... passes over a directory whose name begins with an underscore, and so over its node_modules.
lint-page:
	cd test/page/_check && npm ci --no-audit --no-fund && npm run check

# Drive the status page in Chromium, which must be on PATH. SCREENSHOTS names a directory for pictures of it.
test-page: lint-page
	$(if $(SCREENSHOTS),mkdir -p "$(SCREENSHOTS)")
	BINLOGD_TEST_SCREENSHOTS="$(abspath $(SCREENSHOTS))" go test -tags page -count=1 $(TESTFLAGS) ./test/page

# Check the format of the Java code, and run its static checks and unit tests. The starter's run on Spring Boot 3 and 4.
MVN ?= mvn --batch-mode --quiet
test-java:
	cd clients/java && $(MVN) -Pchecks verify
	cd clients/java && $(MVN) -Dboot=4 -pl binlogd-spring-boot-starter -am test \
		-Dtest='io.github.binlogd.spring.*Test' -Dsurefire.failIfNoSpecifiedTests=false
	cd examples/java && $(MVN) spotless:check

# Run the examples in other languages, and compare with Debezium. It needs java, mvn, node, npm and python3 with venv.
# The packages take turns, because two Mavens that fill one local repository can spoil each other's downloads.
# test-java is no prerequisite, since make --jobs would then put the rest off until all other targets have begun.
test-interop:
	$(MAKE) test-java
	go test -tags interop -count=1 -timeout 20m -p 1 ./test/interop ./test/debezium
	go test -tags interop -count=1 -parallel 6 ./test/libraries

# Upgrade from the commit in test/upgrade/RELEASE and roll back, and check that all its names still work.
# The clone must have that commit.
test-upgrade:
	go test -tags upgrade -count=1 $(TESTFLAGS) ./test/upgrade

lint: $(GOLANGCI)
	@files=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)) || exit; \
		test -z "$$files" || { echo "run gofmt -w on:"; echo "$$files" | sort -u; exit 1; }
	go vet -tags mutants,page,interop,upgrade,large ./...
	$(GOLANGCI) run ./...
	cd peers/canal && go vet . && $(CURDIR)/$(GOLANGCI) run .

$(GOLANGCI):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

# Show a failover on throwaway servers. `make demo KEEP=1` leaves them running until Ctrl-C.
demo:
	@go build -o bin/demo ./internal/testbed/demo
	@exec bin/demo $(if $(KEEP),-keep)

# Cause random faults and audit the stream: make chaos SEED=7 FAULTS=200 LIMIT=5m.
# BINARY names another build to test, and GTIDS=off makes it read by file and offset. See docs/develop/testing.md.
chaos:
	@go build -o bin/chaos ./internal/testbed/chaos
	@$(if $(filter off,$(GTIDS)),BINLOGD_TEST_SETUP=no-gtids) exec bin/chaos \
		$(if $(SEED),-seed $(SEED)) $(if $(FAULTS),-faults $(FAULTS)) $(if $(LIMIT),-limit $(LIMIT)) $(if $(BINARY),-binary "$(BINARY)")

# Break consumers of both releases and their NATS cluster, for longer than test-upgrade does: make chaos-consumers SEED=7 FAULTS=200.
chaos-consumers:
	go test -tags upgrade -count=1 -v -timeout 0 -parallel 2 -run SharedDurableUnderFaults ./test/upgrade \
		$(if $(SEED),-seed $(SEED)) -faults $(or $(FAULTS),75)

# Measure, on a quiet Linux machine with java and mvn: make bench SUITES=takeover ROUNDS=7. See docs/reference/performance.md.
bench:
	@go build -o bin/bench ./internal/testbed/bench
	@exec bin/bench $(if $(ROUNDS),-rounds $(ROUNDS)) $(SUITES)

# Keep three replicas under full load, and fail on any handover: make soak DURATION=10m. See docs/develop/testing.md.
soak:
	@go build -o bin/bench ./internal/testbed/bench
	@exec bin/bench -soak $(or $(DURATION),1h)

# Remove what was built. Installed servers and the linter stay in .tools.
clean:
	rm -rf bin dist .tools/bin .tools/mysql-data
