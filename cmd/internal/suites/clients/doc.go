// Package clients tests unmodified client libraries, frameworks and tools against
// a cluster of three processes, connected as docs/how-to/connect.md tells users to. Its
// tests need the build tag "integration".
package clients
