package fsm_test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The recipe's blocks are transcripts, between which time passes as its text says.
func TestFeedRecipeInTheDocs(t *testing.T) {
	page, err := os.ReadFile("../docs/how-to/expiry-feed.md")
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```redis\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	waits := []string{"0s", "0s", "30m1ms", "1m"}
	if len(blocks) != len(waits) {
		t.Fatalf("the recipe has %d blocks, want %d", len(blocks), len(waits))
	}
	var text string
	for i, block := range blocks {
		text += "advance " + waits[i] + "\ncycle\n" + block[1]
	}
	got := play(t, text, &machinePlayer{rig: newRig(t)}, &machinePlayer{rig: newRig(t)})
	if diff := cmp.Diff(strings.Split(text, "\n"), strings.Split(got, "\n")); diff != "" {
		t.Errorf("-docs +Mayfly:\n%s", diff)
	}
}
