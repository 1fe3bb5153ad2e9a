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

generate: ## rewrite the code that is generated from the .proto files
	cd transport/api && go run $(BUF) lint && go run $(BUF) generate

demo: ## drive the counter from outside, with curl and Node's WebSocket client
	go build -o bin/ ./cmd/seqnode
	examples/demo/demo.sh bin/seqnode

dist: ## write release archives to dist/
	set -e; for p in $(PLATFORMS); do \
		name=sequencer-$(VERSION)-$${p%/*}-$${p#*/}; \
		CGO_ENABLED=0 GOOS=$${p%/*} GOARCH=$${p#*/} go build -trimpath -o dist/$$name/ $(COMMANDS:%=./cmd/%); \
		cp -R README.md CHANGELOG.md LICENSE docs dist/$$name/; \
		tar -C dist -czf dist/$$name.tar.gz $$name; \
		rm -r dist/$$name; \
	done

clean: ## remove what the other targets wrote
	rm -rf bin dist store coverage.*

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
