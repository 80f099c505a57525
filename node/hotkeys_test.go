package node_test

import (
	"slices"
	"strings"
	"testing"
)

func TestHotKeys(t *testing.T) {
	t.Parallel()
	c := dial(t, startAlone(t, nil).Addr())
	c.expect("HOTKEYS GET", "(nil)")
	c.expect("HOTKEYS STOP", "(nil)")
	for options, problem := range map[string]string{
		"":                          "METRICS parameter is required",
		"METRICS 2 CPU":             "METRICS count",
		"METRICS 2 CPU CPU":         "at most once",
		"METRICS 1 NET COUNT 65":    "COUNT must be between 1 and 64",
		"METRICS 1 NET SAMPLE 0":    "SAMPLE must be between",
		"METRICS 1 NET DURATION":    "syntax error",
		"METRICS 1 NET SLOTS 1 100": "non-cluster mode",
	} {
		c.expectMatch("HOTKEYS START "+options, `\(error\) ERR .*`+problem+".*")
	}

	c.expect("HOTKEYS START METRICS 1 NET COUNT 2", "OK")
	c.expect("HOTKEYS START METRICS 1 NET", "(error) ERR hotkey tracking session already in progress")
	c.expectMatch("HOTKEYS RESET", `\(error\) ERR .*in progress.*`)
	c.expect("SET big "+strings.Repeat("x", 100), "OK") // 130 bytes in, and 5 out
	c.expect("GET cold", "(nil)")
	c.send(slices.Repeat([]string{"GET hot"}, 10)...) // 22 bytes in, and 5 out
	for range 10 {
		c.read()
	}
	c.expect("HOTKEYS STOP", "OK")
	c.expect("GET hot", "(nil)")
	c.expectMatch("HOTKEYS GET", `\[\["tracking-active", 0, "sample-ratio", 1, `+
		`"selected-slots", \[\[0, 16383\]\], .*"collection-duration-ms", [^"]*"total-net-bytes", `+
		`[^"]*"by-net-bytes", \["hot", 270, "big", 135\]\]\]`)
	c.expect("HOTKEYS RESET", "OK")
	c.expect("HOTKEYS GET", "(nil)")

	c.expect("HOTKEYS START METRICS 2 NET CPU DURATION 1", "OK")
	eventually(t, "the end of the tracking", func() bool {
		c.expect("GET hot", "(nil)")
		return strings.Contains(c.do("HOTKEYS GET"), `"tracking-active", 0`)
	})
	c.expectMatch("HOTKEYS GET", `.*"total-cpu-time-user-ms".*"by-cpu-time-us", \["hot", .*"by-net-bytes", \["hot", .*`)
}
