//go:build integration

package node_test

import (
	"regexp"
	"strings"
	"testing"
)

// notInInfo matches the fields that Mayfly leaves out. The compatibility page gives the reasons.
var notInInfo = regexp.MustCompile("^(" + strings.Join(strings.Fields(`
	redis_git_.* redis_build_id gcc_version atomicvar_api monotonic_clock multiplexing_api process_supervised
	lru_clock listener\d+ io_thread.* .*eventloop.* reply_buffer_.* .*_main_thread .*_children module
	allocator_(active|muzzy|frag_.*|rss_.*) rss_overhead_.* used_memory_(overhead|startup|dataset_perc|lua.*|vm_.*)
	mem_(not_counted_for_evict|aof_buffer|overhead_.*) lazyfree.* db\d+_distrib_.* current_(cow|fork|save)_.*
	rdb_last_load_.* aof_rewrites.* dump_payload_sanitizations
	.*_repl_(input|output)_bytes .*_repl_kbps master_(replid2?|failover_state) second_repl_offset
	total_blocking_keys_on_nokey
	`), "|") + ")$")

func TestInfoHasRedisFields(t *testing.T) {
	ours, theirs := dial(t, startAlone(t, nil).Addr()), dial(t, startRedis(t))
	for _, line := range []string{"SET k v EX 1000", "INCR k", `EVAL "return redis.call('get','k')" 0`} {
		if got, want := ours.do(line), theirs.do(line); got != want {
			t.Fatalf("%s: got %s, want %s", line, got, want)
		}
	}
	fields, number := ours.info(), regexp.MustCompile(`^-?\d+(\.\d+)?$`)
	for name, want := range theirs.info() {
		got, ok := fields[name]
		switch {
		case notInInfo.MatchString(name):
		case !ok:
			t.Errorf("INFO lacks %s", name)
		case name != "run_id" && number.MatchString(want) != number.MatchString(got):
			t.Errorf("%s is %q, and in Redis %q", name, got, want)
		}
	}
}
