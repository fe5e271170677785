.PHONY: bench bench-scale

# docs/performance.md explains ROWS and the BASELINE_* variables.
ROWS ?= .
run_benchmark = go test ./internal/bench -run '^$$' -bench '^Benchmark$(1)$$/$(value ROWS)' -benchtime 1x -timeout 1h

## bench: print speed and memory beside a baseline; ROWS=latest picks rows
bench: tools
	@$(call run_benchmark,Table)

## bench-scale: print how history, status, summaries and gc cope with large buckets
bench-scale: tools
	@$(call run_benchmark,Scale)
