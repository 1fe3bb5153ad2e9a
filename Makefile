# `make help` lists the targets.
.DEFAULT_GOAL := build

COMMANDS := seqsim seqnode seqctl
PLATFORMS := linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.15.0
BUF := github.com/bufbuild/buf/cmd/buf@v1.75.0
MODULES := $(patsubst %/go.mod,%,./go.mod $(wildcard */go.mod))

.PHONY: help build test lint dist clean

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-16s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: ## write the three commands to bin/
	go build -o bin/ $(COMMANDS:%=./cmd/%)

test: ## run the tests
	go test ./...

lint: ## run go vet and golangci-lint on every module
	set -e; for m in $(MODULES); do (cd $$m && go vet ./... && go run $(GOLANGCI_LINT) run ./...); done

.PHONY: generate demo

generate: ## rewrite the code that is generated from .proto files, interfaces and diagrams
	go generate ./examples/shop ./gateways/internal/mocks ./sim/kit
	cd transport/api && go run $(BUF) lint && go run $(BUF) generate

demo: ## drive the counter from outside, with curl and Node's WebSocket client
	go build -o bin/ ./cmd/seqnode
	examples/demo/demo.sh bin/seqnode

dist: ## write release archives to dist/
	set -e; for p in $(PLATFORMS); do \
		name=sequencer-$(VERSION)-$${p%/*}-$${p#*/}; \
		CGO_ENABLED=0 GOOS=$${p%/*} GOARCH=$${p#*/} go build -trimpath -buildvcs=auto -ldflags=-s -o dist/$$name/ $(COMMANDS:%=./cmd/%); \
		cp -R README.md CHANGELOG.md LICENSE docs dist/$$name/; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done

clean: ## remove what the other targets wrote
	rm -rf bin dist store sim-out coverage.*

.PHONY: test-browser
test-browser: ## test the HTML pages in Chromium
	cd browsertest && go test ./...

SOAK ?= .
SCALE ?= 1
.PHONY: soak
soak: ## long runs of real processes; SOAK=Memory|Overload|Subscribers|Kills picks one, SCALE=0.1 shrinks it
	go test ./cmd/seqnode -v -count=1 -timeout=2h -run 'Soak.*($(SOAK))' -soak=$(SCALE)

.PHONY: vet-determinism
vet-determinism: ## check that simulated code uses no real clock, I/O, goroutine or map order
	go run ./cmd/seqsim vet

WORKLOAD ?= register
FAULTS ?= partition
TIME_LIMIT ?= 60
RATE ?= 10
NEMESIS_INTERVAL ?= 10
.PHONY: test-live test-all test-stress test-combined view report

test-live: ## real processes under faults; takes WORKLOAD FAULTS TIME_LIMIT RATE NEMESIS_INTERVAL
test-all: ## test-live for every workload, up to the first failure
test-all: WORKLOAD = all
test-stress: ## test-live at 200 operations a second for 10 minutes
test-stress: RATE = 200
test-stress: TIME_LIMIT = 600
test-combined: ## test-live under every fault for 5 minutes
test-combined: FAULTS = all
test-combined: TIME_LIMIT = 300
test-live test-all test-stress test-combined: build
	bin/seqsim live --workload '$(WORKLOAD)' --faults '$(FAULTS)' --time-limit '$(TIME_LIMIT)' --rate '$(RATE)' --nemesis-interval '$(NEMESIS_INTERVAL)'

view: ## serve the pages of the live runs in store/
	go run ./cmd/seqsim report store --serve

report: ## print the verdict of the latest live run
	@cat store/latest/summary.txt

FUZZTIME ?= 30s
PACKAGES ?= ./...
BASE ?= HEAD
APIDIFF := go run golang.org/x/exp/cmd/apidiff@v0.0.0-20261211212107-2c960c75c82f
.PHONY: test-race test-disk fuzz fixtures coverage coverage-html apidiff

test-race: ## run the tests that use real sockets under the race detector
	go test -race $$(go list -test -f '{{range .Deps}}{{if eq . "$(shell go list ./realnet)"}}{{$$.ImportPath}}{{end}}{{end}}' ./... | sed -n 's/\.test$$//p')

test-disk: ## crash a node at every pair of mutations, and damage it at many more bytes
	go test ./core/node -count=1 -timeout=1h -run 'Crash|Damage|SoleNode' -exhaustive

fuzz: ## run each fuzz target of PACKAGES for FUZZTIME
	@list=$$(go test -list '^Fuzz' $(PACKAGES)) || { echo "$$list"; exit 1; }; \
	echo "$$list" | awk '/^Fuzz/ { names[++n] = $$1 } /^ok/ { while (n) print $$2, names[n--] }' | \
	while read -r package name; do \
		echo "== $$package $$name"; \
		go test $$package -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x </dev/null || exit 1; \
	done

fixtures: ## write the format fixture of the current versions again
	go test ./datadir -count=1 -run Fixture -update

coverage: ## show how much of each package the tests reach
	go test -coverpkg=$$(echo $(PACKAGES) | tr " " ,) -coverprofile=coverage.out $(PACKAGES) >coverage.log || { cat coverage.log; exit 1; }
	@awk 'NR > 1 && !/\.pb\.go:/ { size[$$1] = $$2; if ($$3) hit[$$1] = $$2 } END { \
		for (b in size) { p = b; sub(/\/[^\/]*$$/, "", p); all[p] += size[b]; got[p] += hit[b]; all["total"] += size[b]; got["total"] += hit[b] } \
		for (p in all) if (all[p]) printf "%5.1f%%  %s\n", 100 * got[p] / all[p], p }' coverage.out | sort -k 2

coverage-html: coverage ## the same, line by line, in coverage.html
	go tool cover -html=coverage.out -o coverage.html

apidiff: ## list the changes to the exported API since the commit BASE; fail on incompatible ones
	@set -e; old=$$(mktemp -d); trap 'rm -rf "$$old"' EXIT; module=$$(go list -m); \
	git archive -o "$$old/tree.tar" '$(BASE)'; tar -xf "$$old/tree.tar" -C "$$old"; \
	(cd "$$old" && $(APIDIFF) -m -w api $$module 2>log) || { cat "$$old/log"; exit 1; }; \
	$(APIDIFF) -m "$$old/api" $$module >"$$old/report" 2>"$$old/log" || { cat "$$old/log"; exit 1; }; \
	cat "$$old/report"; ! grep -q '^Incompatible changes' "$$old/report"

.PHONY: bench
bench: ## measure against the peers; flags go in BENCH, as in BENCH='--parts headline'
	cd bench && go run . $(BENCH)

.PHONY: mutants
mutants: ## plant known bugs, and time their discovery; ARGS='--seeds 1 lazy-sync' narrows it, ARGS=--help says more
	go run ./scenarios/mutants $(ARGS)
