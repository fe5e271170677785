// Package bench measures the planstore program against real stores. It holds
// only benchmarks, which `make bench` and `make bench-scale` run on Linux.
// docs/performance.md has the method and the figures.
package bench
