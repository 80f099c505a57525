//go:build integration

package number

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// The compiler fuses a product and a sum on arm64 wherever it may, so its output there shows every such place.
func TestNothingIsFusedOnARM(t *testing.T) {
	build := exec.Command("go", "build", "-gcflags=-S", ".", "../vm", "../stdlib", "../bit", "../cjson", "../cmsgpack",
		"../structs")
	build.Env = append(os.Environ(), "GOARCH=arm64", "CGO_ENABLED=0")
	listing, err := build.CombinedOutput()
	if err != nil || !strings.Contains(string(listing), "FMULD") {
		t.Fatalf("no listing: %v\n%.2000s", err, listing)
	}
	for _, line := range regexp.MustCompile(`.*\sFN?M(ADD|SUB)[DS]\s.*`).FindAllString(string(listing), -1) {
		if !strings.Contains(line, "/math/log10.go") { // which level 1 calls
			t.Error(line)
		}
	}
}
