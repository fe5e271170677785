VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
TOOLS := $(CURDIR)/.tools/conda/bin

.PHONY: build test lint demo tools clean

## build: compile bin/planstore
build:
	go build -ldflags '-X main.version=$(VERSION)' -o bin/planstore ./cmd/planstore

## demo: serve sample runs from a temporary directory, and print commands to try
demo: build
	@scripts/demo

## test: run every test, against real servers where they can be installed
test: tools
	@scripts/test

## lint: golangci-lint, go vet, gofmt and a tidy go.mod
lint: tools
	go vet ./...
	@unformatted=$$(gofmt -l cmd deploy internal pkg); test -z "$$unformatted" || { echo "run gofmt -w on: $$unformatted"; exit 1; }
	go mod tidy -diff
	@PATH="$(TOOLS):$$PATH"; command -v golangci-lint >/dev/null || { echo "golangci-lint is missing: install it, or install micromamba and run this again"; exit 1; }; \
		echo golangci-lint run; golangci-lint run

## tools: install the pinned servers and programs under .tools
tools:
	@scripts/install-tools

clean:
	rm -rf bin dist

include $(wildcard mk/*.mk)
