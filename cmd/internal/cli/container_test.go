package cli

import (
	"io"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestMaxmemoryFollowsTheContainersLimit(t *testing.T) {
	for _, c := range []struct {
		args          string
		limit         uint64
		want, failure string
	}{
		{args: "", limit: 1000},
		{args: "--maxmemory-percent 40", limit: 1000, want: "400"},
		{args: "--maxmemory-percent 40 --maxmemory 0", limit: 1000, want: "0"},
		{args: "--maxmemory-percent 40 --maxmemory 1gb", want: "1gb"},
		{args: "--maxmemory-percent 40", failure: "with a memory limit"},
		{args: "--maxmemory-percent 101", limit: 1000, failure: "from 0 to 100"},
	} {
		f := newFlags()
		s := declareServeFlags(f)
		s.container.memoryLimit = func() (uint64, error) {
			if c.limit == 0 {
				return 0, memlimit.ErrNoLimit
			}
			return c.limit, nil
		}
		if _, err := f.parse(strings.Fields(c.args)); err != nil {
			t.Fatal(err)
		}
		cfg, err := s.nodeConfig(io.Discard)
		if (err == nil) != (c.failure == "") || err != nil && !strings.Contains(err.Error(), c.failure) {
			t.Errorf("%s: got the error %v, want %q", c.args, err, c.failure)
		}
		if got := cfg.Settings["maxmemory"]; got != c.want {
			t.Errorf("%s: maxmemory is %q, want %q", c.args, got, c.want)
		}
	}
}
