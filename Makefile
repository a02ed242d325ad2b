# Flags for the demo, the benchmark or the soak, as in: make bench ARGS='-rows get_post'
ARGS ?=
FUZZTIME ?= 1m

.PHONY: build test lint unit integration demo bench soak fuzz dist
.NOTPARALLEL:

# integration/rig builds with the same flags, so that neither links the binary again after the other.
build:
	go build -buildvcs=false -ldflags='-s -w' -o bin/caddy ./cmd/caddy

test: deps-test lint unit integration

lint:
	go vet ./...
	scripts/golangci-lint.sh run

unit: deps-test
	go test -race $$(go list ./... | grep -v '/integration$$')
	go test -run '^Fuzz.*Cost$$' ./internal/... ./policy/...

integration: deps-test build
	go test -C integration -count=1 -timeout=40m

dist:
	scripts/dist.sh

fuzz:
	scripts/fuzz.sh $(FUZZTIME)

# Not `go run`, which would return to the prompt on Ctrl-C before the program has cleaned up.
demo bench soak: %: deps-% build
	go build -o bin/$@ ./integration/$@
	@exec bin/$@ $(ARGS)

deps-%:
	@scripts/install-deps.sh $*
