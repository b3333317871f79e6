GOLANGCI_VERSION := v2.15.0
GOLANGCI := .tools/golangci-lint-$(GOLANGCI_VERSION)/golangci-lint

# The end-to-end tests mostly wait, so more of them than cores can run at once.
TESTFLAGS ?= -parallel 4
PACKAGES ?= ./...

.PHONY: build test lint demo clean

# Build bin/binlogd.
build:
	CGO_ENABLED=0 go build -o bin/binlogd ./cmd/binlogd

# Run unit and end-to-end tests against real servers. MySQL is the one named by
# BINLOGD_TEST_MYSQLD, else mysqld on PATH, else it is installed under .tools.
test:
	go test -race -count=1 -timeout 20m $(TESTFLAGS) $(PACKAGES)

lint: $(GOLANGCI)
	@files=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...)) || exit; \
		test -z "$$files" || { echo "run gofmt -w on:"; echo "$$files" | sort -u; exit 1; }
	go vet ./...
	$(GOLANGCI) run ./...

$(GOLANGCI):
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_VERSION)

# Show a failover on throwaway servers. `make demo KEEP=1` leaves them running until Ctrl-C.
demo:
	@go build -o bin/demo ./internal/demo
	@exec bin/demo $(if $(KEEP),-keep)

# Remove what was built. Installed servers and the linter stay in .tools.
clean:
	rm -rf bin dist .tools/bin .tools/mysql-data
