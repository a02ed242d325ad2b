version: "2"

run:
  timeout: 20m

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/caddywpmcp/caddy-wpmcp]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

linters:
  default: standard
  enable:
    - asciicheck
    - bidichk
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errname
    - errorlint
    - gocheckcompilerdirectives
    - gocognit
    - gocritic
    - godox
    - gosec
    - intrange
    - misspell
    - modernize
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
    - forbidigo

  settings:
    errcheck:
      exclude-functions:
        - (io.Closer).Close
        - (io.ReadCloser).Close
        - (net.Conn).Close
        - (net.Listener).Close
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^testing\.(T|B|F|TB|common)\.Skip(f|Now)?$
          msg: a test that lacks something fails
    gocognit:
      min-complexity: 25
    gosec:
      excludes:
        - G104 # errcheck's job
        - G115 # flags every integer conversion
        - G304 # the operator names the files
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      enable-default-rules: true
      rules:
        - name: file-length-limit
          arguments: [{max: 450, skip-comments: true, skip-blank-lines: true}]
        - name: argument-limit
          arguments: [7]
        - name: early-return
        - name: use-any

    # Imports run one way. Each layer's rule names the layers above it.
    depguard:
      rules:
        caddy:
          files: ["$all", "!**/caddymcp/*.go", "!**/caddymcp/**/*.go", "!**/cmd/**/*.go"]
          deny:
            - {pkg: github.com/caddyserver/, desc: only caddymcp and cmd know Caddy}
            - {pkg: encoding/json, desc: use github.com/go-json-experiment/json}
        test-libraries:
          files: ["$all", "!$test", "!**/integration/**/*.go", "!**/internal/gatewaytest/**"]
          deny:
            - {pkg: github.com/modelcontextprotocol/go-sdk, desc: for tests only}
            - {pkg: github.com/chromedp/, desc: for tests only}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/integration, desc: for tests only}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/redistest, desc: for tests only}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/wptest, desc: for tests only}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest, desc: for tests only}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/costtest, desc: for tests only}
        modules:
          files: ["**/caddymcp/*.go"]
          deny:
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/caddymcp/cli, desc: a layer above}
            - {pkg: github.com/spf13/, desc: commands belong in caddymcp/cli}
        console:
          files: ["**/internal/console/**"]
          deny:
            - &caddymcp {pkg: github.com/caddywpmcp/caddy-wpmcp/caddymcp, desc: a layer above}
        admin:
          files: ["**/internal/admin/**"]
          deny:
            - *caddymcp
            - &console {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/console, desc: a layer above}
        beside-the-gateway:
          files: ["**/internal/{oauth,doctor}/**", "!$test"]
          deny:
            - *caddymcp
            - *console
            - &admin {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/admin, desc: a layer above}
        gateway:
          files: ["**/internal/gateway/**", "!$test"]
          deny:
            - *caddymcp
            - *console
            - *admin
            - &oauth {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/oauth, desc: a layer above}
            - &doctor {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/doctor, desc: a layer above}
        site:
          files: ["**/internal/site/**", "!$test"]
          deny:
            - *caddymcp
            - *console
            - *admin
            - *oauth
            - *doctor
            - &gateway {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/gateway, desc: a layer above}
        services:
          files:
            - "**/tokens/**"
            - "**/internal/{tools,integrations,change,sources,audit,page,signin,jobs,approvals,notify}/**"
            - "!$test"
          deny:
            - *caddymcp
            - *console
            - *admin
            - *oauth
            - *doctor
            - *gateway
            - &site {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/site, desc: a layer above}
        engine:
          files: ["**/internal/change/**", "!$test"]
          deny:
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/tools, desc: tools make plans for the engine}
        foundations:
          files:
            - "**/{policy,ratelimit}/**"
            - "**/internal/{mcp,memory,wordpress,blocks,diff,match,field,memo,fetch,store,schema,keyring,logqueue,safe}/**"
          deny:
            - *caddymcp
            - *console
            - *admin
            - *oauth
            - *doctor
            - *gateway
            - *site
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/change, desc: a layer above}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/tokens, desc: a layer above}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/tools, desc: a layer above}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/sources, desc: a layer above}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/page, desc: a layer above}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/audit, desc: a layer above}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/signin, desc: a layer above}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/jobs, desc: a layer above}
            - {pkg: github.com/caddywpmcp/caddy-wpmcp/internal/approvals, desc: a layer above}
        leaves:
          files: ["**/internal/{fault,wptest,redistest,costtest}/**", "!$test"]
          deny:
            - {pkg: github.com/caddywpmcp/caddy-wpmcp, desc: any package may import these}

  exclusions:
    presets: [std-error-handling]
    rules:
      # Tests hold made-up secrets, seeded randomness and commands with variable arguments by design.
      - path: _test\.go$|^integration/|^internal/(redis|wp|gateway)test/
        linters: [gosec]
