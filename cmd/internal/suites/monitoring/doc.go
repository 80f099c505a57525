// Package monitoring tests the HTTP port of real nodes: who may read it, and
// what Chromium, Prometheus and the Redis exporter make of it.
package monitoring
