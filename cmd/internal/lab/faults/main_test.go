package faults

import (
	"io"
	"strings"
	"testing"
)

func TestBadArguments(t *testing.T) {
	for args, want := range map[string]string{
		"--faults kill,flood": `unknown fault "flood"`,
		"--seeds 0":           "above 0",
		"--reads stale":       "linearizable or local",
		"--soak 1m --seeds 2": "one seed",
		"7":                   "unexpected argument",
	} {
		var stderr strings.Builder
		status := Main(strings.Fields(args), io.Discard, &stderr)
		if status != 1 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: status %d, %q; want %q", args, status, stderr.String(), want)
		}
	}
}
