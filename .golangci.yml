version: "2"

run:
  allow-parallel-runners: true
  build-tags: [mutants, page, interop, upgrade, large]

linters:
  default: standard # errcheck, govet, ineffassign, staticcheck, unused
  enable:
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - funlen
    - gocheckcompilerdirectives
    - gochecknoinits
    - gocritic
    - intrange
    - lll
    - makezero
    - nilnesserr
    - nolintlint
    - revive
    - rowserrcheck
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    # Imports point down the table in docs/develop/architecture.md. Tests may import anything.
    depguard:
      rules:
        product:
          files: ["$all", "!$test", "!**/internal/testbed/**"]
          deny:
            - { pkg: github.com/binlogd/binlogd/internal/testbed, desc: product code does not import the testbed }
        admin:
          files: ["**/internal/admin/**", "!$test"]
          deny:
            - { pkg: github.com/binlogd/binlogd/internal/cli, desc: imports point down }
        consumers:
          files: ["**/internal/consumers/**", "!$test"]
          deny:
            - { pkg: github.com/binlogd/binlogd/internal/cli, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/admin, desc: imports point down }
        replica:
          files: ["**/internal/replica/**", "!$test"]
          deny:
            - { pkg: github.com/binlogd/binlogd/internal/cli, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/admin, desc: imports point down }
        publish:
          files: ["**/internal/history/**", "**/internal/publish/**", "!$test"]
          deny:
            - { pkg: github.com/binlogd/binlogd/internal/cli, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/admin, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/replica, desc: imports point down }
        mysql:
          files: ["**/internal/mysql/**", "!$test"]
          deny:
            - { pkg: github.com/binlogd/binlogd/internal/cli, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/admin, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/replica, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/publish, desc: imports point down }
            - { pkg: github.com/nats-io, desc: it knows nothing of NATS }
            - { pkg: github.com/synadia-io, desc: it knows nothing of NATS }
            - { pkg: github.com/binlogd/binlogd/sink, desc: it knows nothing of NATS }
            - { pkg: go.etcd.io, desc: it knows nothing of etcd }
            - { pkg: github.com/binlogd/binlogd/election, desc: it knows nothing of etcd }
            - { pkg: github.com/binlogd/binlogd/internal/dial, desc: it knows nothing of NATS or etcd }
        leaves:
          files: ["**/internal/**", "!**/internal/cli/**", "!**/internal/admin/**", "!**/internal/consumers/**", "!**/internal/replica/**", "!**/internal/history/**", "!**/internal/publish/**", "!**/internal/mysql/**", "!**/internal/testbed/**", "!$test"]
          deny:
            - { pkg: github.com/binlogd/binlogd/internal/cli, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/admin, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/replica, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/publish, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/internal/mysql, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/sink, desc: imports point down }
            - { pkg: github.com/binlogd/binlogd/election, desc: imports point down }
    funlen:
      lines: 90
      statements: -1
    gocritic:
      enabled-checks: [ruleguard]
      settings:
        ruleguard:
          failOn: all
          rules: ${base-path}/internal/testbed/lint/rules.go
    lll:
      line-length: 140
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-as-argument
          arguments: [{ allow-types-before: "*testing.T,testing.TB" }]
        - name: error-return
        - name: error-naming
        - name: exported
        - name: indent-error-flow
        - name: package-comments
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-naming
  exclusions:
    presets:
      - std-error-handling # Close, Flush and printing
    rules:
      - path: _test\.go
        linters: [funlen] # tables of cases are long

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
