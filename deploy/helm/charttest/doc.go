// Package charttest tests the Helm chart, in a module of its own that keeps Helm out of the product's.
//
// The chart is rendered by Helm's library and decoded strictly into the API's types. With the build tag "integration",
// a stand-in for Kubernetes also runs the rendered pods as Docker containers, which needs root.
package charttest
