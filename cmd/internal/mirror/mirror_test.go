package mirror_test

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// followTheGuide runs docs/how-to/mirror.md under load, while the node that the mirror reads, the
// mirror and the target each fail. It returns how often every key was copied.
func followTheGuide(t *testing.T, lab *harness.Lab, target *harness.Server) (copies int) {
	cluster, err := lab.StartCluster(3)
	check(t, err)
	leader, err := cluster.Leader()
	check(t, err)
	others := cluster.Others(leader)
	seed(t, leader.Server)
	do(t, leader.Server, "expire.feed add expired match brief*")
	stop := load(t, leader.Server)
	args := fmt.Sprintf("--to redis://%s --addr %s --fallback %s,%s", target.Addr, others[0].Addr, others[1].Addr,
		leader.Addr)
	mirror := startMirror(t, lab, args)
	from, to := leader.Client(), target.Client()
	advance := func() {
		t.Helper()
		start, err := totals(from)
		check(t, err)
		check(t, harness.Poll(func() error {
			got, err := totals(to)
			if err != nil || slices.Min(got) < start[0]+50 {
				return fmt.Errorf("the target has %v, short of %d (%v)", got, start[0]+50, err)
			}
			return nil
		}))
	}
	advance()
	others[0].Kill()
	advance()
	check(t, harness.Poll(func() error {
		note, err := from.Do(ctx, "mirror", "keep", target.Addr).Text()
		if err != nil || strings.HasSuffix(note, " 0") {
			return fmt.Errorf("the note is %q (%v)", note, err)
		}
		return nil
	}))
	check(t, mirror.Restart())
	awaitOutput(t, mirror, "resuming after log entry", 1)
	advance()
	if n := strings.Count(mirror.Output(), "copying every key"); n != 1 {
		t.Errorf("every key was copied %d times, though the target has lost nothing", n)
	}
	check(t, target.Restart())
	advance()

	// The writes have not stopped, so this one must fail, and leave a mirror that can go on.
	check(t, mirror.Signal(syscall.SIGINT))
	if err := mirror.Wait(); err == nil || !strings.Contains(mirror.Output(), "clients are still writing") {
		t.Fatalf("a cut-over under writes ended with %v", err)
	}
	copies = strings.Count(mirror.Output(), "copying every key")
	mirror = lab.Mayfly("last", append([]string{"mirror"}, strings.Fields(args)...)...)
	check(t, mirror.Start())
	awaitOutput(t, mirror, "following: lag", 1)
	metrics, err := leader.Get("/metrics")
	if err != nil || strings.Contains(metrics, "\nmayfly_mirror_lag_seconds 0\n") {
		t.Errorf("the node shows no lag (%v)", err)
	}
	acknowledged := stop()
	for _, node := range cluster.Others() {
		do(t, node.Server, "client pause 60000 write")
	}
	cutOver(t, mirror)

	got, err := totals(to)
	if want := []int64{acknowledged, acknowledged, acknowledged}; err != nil || !slices.Equal(got, want) {
		t.Errorf("the target has %v, want %v (%v)", got, want, err)
	}
	for _, key := range []string{"key1", "large-set", "session0"} {
		if want, got := from.PExpireTime(ctx, key).Val(), to.PExpireTime(ctx, key).Val(); got != want || want <= 0 {
			t.Errorf("the deadline of %s is %v, want %v", key, got, want)
		}
	}
	check(t, to.FCall(ctx, "f", nil).Err())
	mayfly(t, 1, "mirror "+args, "pass --replace")
	return copies
}

func TestMirrorToMayflyThroughFailures(t *testing.T) {
	lab := harness.ForTest(t, binary)
	target := lab.MustStartNode(t, "target")
	if copies := followTheGuide(t, lab, target.Server); copies != 1 {
		t.Errorf("every key was copied %d times, though a Mayfly keeps what it has acknowledged", copies)
	}
	if feeds, err := target.Client().Do(ctx, "expire.feed", "list").Slice(); len(feeds) != 1 {
		t.Errorf("the target's feeds are %v (%v)", feeds, err)
	}
}

const edits = `rpush large-list a b
lpop large-list 2
lmove large-list small-list left right
rpoplpush small-list large-list
blmpop 0 1 large-list right count 3
ltrim large-list 1 -2
sadd large-set a
smove large-set small-set a
zincrby large-zset 0.1 a
bzpopmin large-zset 0
hincrbyfloat large-hash n 0.1
hsetex large-hash ex 900 fields 1 timed x
hpersist large-hash fields 1 1
hdel large-hash 7
append large-string x
setbit large-string 9 1
xadd large-stream maxlen ~ 2900 * f v
xreadgroup group g new count 5 block 1 streams large-stream >
xautoclaim large-stream g thief 0 103 count 2
xack large-stream g 101
xdel large-stream 500
expire large-list 900
persist large-set`

// changeEverything ends in a cut-over. It calls edited around changes that should travel as edits.
func changeEverything(t *testing.T, lab *harness.Lab, target *harness.Server, edited func()) {
	source := lab.MustStartNode(t, "source").Server
	seed(t, source)
	do(t, target, "set stray x\nset key1 wrong\nselect 4\nset stray x")
	args := fmt.Sprintf("--to redis://%s --addr %s", target.Addr, source.Addr)
	mayfly(t, 1, "mirror "+args, "pass --replace")
	mirror := startMirror(t, lab, args+" --replace")
	verify := fmt.Sprintf("verify --with redis://%s --addr %s", target.Addr, source.Addr)
	mayfly(t, 0, verify, "verified 3,016 keys and 1 function library")

	do(t, source, "rpush small-list x\nsadd small-set x")
	arrive(t, source, target)
	edited()
	do(t, source, edits)
	arrive(t, source, target)
	edited()
	mayfly(t, 0, verify, "verified")

	// The target lets the list die while the renewal waits. The edits that follow must not make a new one.
	do(t, source, "pexpire large-list 1000")
	arrive(t, source, target)
	check(t, mirror.Freeze())
	renewed := source.Client().Expire(ctx, "large-list", time.Hour).Val()
	if renewed {
		do(t, source, "rpush large-list late")
	}
	check(t, harness.Poll(func() error {
		if n, err := target.Client().Exists(ctx, "large-list").Result(); n != 0 || err != nil {
			return fmt.Errorf("the list lives on (%v)", err)
		}
		return nil
	}))
	check(t, mirror.Thaw())
	arrive(t, source, target)

	do(t, source, "spop large-set\nrename large-zset moved\nmove large-hash 2\nswapdb 0 15\nrpush fresh a\n"+
		"function delete lib\nselect 2\nflushdb\nset after flush\nselect 15\nsadd large-set b")
	arrive(t, source, target)
	cutOver(t, mirror)
}

func TestEveryKindOfChangeReachesMayfly(t *testing.T) {
	lab := harness.ForTest(t, binary)
	changeEverything(t, lab, lab.MustStartNode(t, "target").Server, func() {})
}

func TestLargeDocumentsAndFiltersReachMayfly(t *testing.T) {
	lab := harness.ForTest(t, binary)
	source, target := lab.MustStartNode(t, "source").Server, lab.MustStartNode(t, "target").Server
	do(t, source, "json.set document $ ["+strings.Repeat("1,", 300_000)+"1]")
	do(t, source, "bf.insert filter capacity 500000 items a b")
	mirror := startMirror(t, lab, fmt.Sprintf("--to redis://%s --addr %s", target.Addr, source.Addr))
	do(t, source, "json.numincrby document $[7] 1\nbf.add filter c")
	arrive(t, source, target)
	verify := fmt.Sprintf("verify --with redis://%s --addr %s", target.Addr, source.Addr)
	mayfly(t, 0, verify, "verified")
	do(t, target, "json.numincrby document $[8] 1\nbf.add filter d")
	mayfly(t, 1, verify, `"document" in database 0 differs: its content`, `"filter" in database 0 differs: its content`)
	check(t, mirror.Terminate())
}

func TestVerifyNamesDifferencesAndCutOverMendsThem(t *testing.T) {
	lab := harness.ForTest(t, binary)
	source, target := lab.MustStartNode(t, "source").Server, lab.MustStartNode(t, "target").Server
	do(t, source, `mset lost 1 text abc typed 1 timed 1
		rpush order a b
		hset fields f v
		zadd scores 1 a
		xadd held 1 f v
		xgroup create held g 0
		set same 1 ex 900`)
	mirror := startMirror(t, lab, fmt.Sprintf("--to redis://%s --addr %s", target.Addr, source.Addr))
	do(t, target, `del lost typed order
		set text abd
		sadd typed 1
		expire timed 900
		rpush order b a
		hexpire fields 900 fields 1 f
		zadd scores 2 a
		xreadgroup group g c streams held >
		select 9
		set extra 1`)
	check(t, target.Client().FunctionLoad(ctx, "#!lua name=x\nredis.register_function('x', function() end)").Err())
	mayfly(t, 1, fmt.Sprintf("verify --with redis://%s --addr %s", target.Addr, source.Addr),
		"differ in 9 of 10 keys, and in their functions",
		`"lost" in database 0 differs: only the cluster has it`,
		`"extra" in database 9 differs: only the other server has it`,
		`"typed" in database 0 differs: its type is set on the other server, and string on the cluster`,
		`"timed" in database 0 differs: its deadline is 2`, `"order" in database 0 differs: its content`)
	check(t, mirror.Terminate())
	awaitOutput(t, mirror, "verified 10 keys, after copying 9 again", 1)
}

func TestStandbyOutlivesItsCluster(t *testing.T) {
	lab := harness.ForTest(t, binary)
	source, target := lab.MustStartNode(t, "source"), lab.MustStartNode(t, "target")
	do(t, source.Server, "mset kept 1 dropped 1\nfeed add changes events set")
	args := fmt.Sprintf("--to redis://%s --addr %s", target.Addr, source.Addr)
	mirror, c := startMirror(t, lab, args), target.Client()

	// A restart loses the journal, with a change in it.
	check(t, mirror.Freeze())
	do(t, source.Server, "del dropped")
	check(t, source.Restart())
	check(t, mirror.Thaw())
	awaitOutput(t, mirror, copied, 2)
	if n := c.Exists(ctx, "kept", "dropped").Val(); n != 1 {
		t.Errorf("the standby has %d of the two keys", n)
	}

	check(t, source.Wipe())
	check(t, source.Start())
	if err := mirror.Wait(); err == nil || !strings.Contains(mirror.Output(), "belongs to another cluster") {
		t.Fatalf("an empty replacement of the cluster ended the mirror with %v", err)
	}
	check(t, c.Get(ctx, "kept").Err())

	do(t, source.Server, "set new 1\nfeed add changes events set")
	mirror = lab.Mayfly("second", append([]string{"mirror", "--replace"}, strings.Fields(args)...)...)
	check(t, mirror.Start())
	awaitOutput(t, mirror, copied, 1)
	source.Kill()
	if err := mirror.Terminate(); err == nil || !strings.Contains(mirror.Output(), "cut over without the cluster") {
		t.Fatalf("a cut-over with no cluster ended with %v", err)
	}
	do(t, target.Server, "set promoted 1")
	if n := c.XLen(ctx, "changes").Val(); n != 1 || c.Exists(ctx, "new", "kept").Val() != 1 {
		t.Errorf("the standby's feed has %d records, and its keys are %v", n, c.Keys(ctx, "*").Val())
	}
}

// The mirror stands still, as it does behind a slow target, while more changes pile up than it will hold.
func TestMirrorThatFallsFarBehindCopiesAgain(t *testing.T) {
	lab := harness.ForTest(t, binary)
	source, target := lab.MustStartNode(t, "source").Server, lab.MustStartNode(t, "target").Server
	mirror := startMirror(t, lab, fmt.Sprintf("--to redis://%s --addr %s", target.Addr, source.Addr))
	do(t, source, "set dropped 1")
	arrive(t, source, target)
	check(t, mirror.Freeze())
	do(t, source, "del dropped\nset added 1")
	// Their names just fit in the journal, and not in the backlog. As they are dead, only the names travel.
	const script = `local name = string.rep('k', 790) .. ARGV[1]
		for i = 1000, 1999 do redis.call('set', name .. i, 1, 'pxat', 1) end return 1`
	c := source.Client()
	check(t, c.ConfigSet(ctx, "expire-strategy", "lazy").Err())
	for i := range 40 {
		check(t, c.Eval(ctx, script, nil, 100_000+i).Err())
	}
	check(t, mirror.Thaw())
	awaitOutput(t, mirror, "the target has fallen too far behind", 1)
	cutOver(t, mirror)
	if keys := target.Client().Keys(ctx, "*").Val(); len(keys) != 2 || !slices.Contains(keys, "added") {
		t.Errorf("the target has %.40q", keys)
	}
}

func TestMirrorRefusesMistakes(t *testing.T) {
	lab := harness.ForTest(t, binary)
	source, target := lab.MustStartNode(t, "source"), lab.MustStartNode(t, "target")
	port, err := lab.Ports(1)
	check(t, err)
	nobody, start := harness.Loopback(port), "mirror --addr "+source.Addr
	mayfly(t, 2, start, "missing --to")
	mayfly(t, 2, start+" --to redis://"+target.Addr+"/3", "names a database")
	mayfly(t, 2, start+" --to redis+sentinel://"+nobody+"/main", "--to-fallback")
	mayfly(t, 1, start+" --to redis://"+nobody, "target "+nobody, "refused")
	mayfly(t, 1, start+" --replace --to redis://"+source.Addr, "a node of the cluster that is to be mirrored")
	do(t, source.Server, "acl setuser reader on >secret ~* +@all -@admin")
	mayfly(t, 1, start+" --user reader --password secret --to redis://"+target.Addr, "NOPERM")
	for _, args := range [][]any{{"read", -1, ""}, {"read", 1, "odd"}, {"read", 1, "", 256, "k"}, {"read", 1, "", 0},
		{"keep", "name", "note"}, {"keep", strings.Repeat("n", 513)}} {
		if err := source.Client().Do(ctx, append([]any{"mirror"}, args...)...).Err(); err == nil {
			t.Errorf("MIRROR %.20v was accepted", args)
		}
	}
	requireTakeOver(t, lab, source.Server, target.Server)
}

func requireTakeOver(t *testing.T, lab *harness.Lab, source, target *harness.Server) {
	args := fmt.Sprintf("--to redis://%s --addr %s", target.Addr, source.Addr)
	first := startMirror(t, lab, args)
	second := lab.Mayfly("second", append([]string{"mirror"}, strings.Fields(args)...)...)
	check(t, second.Start())
	awaitOutput(t, second, "\n", 1)
	arrive(t, source, target)
	if err := first.Wait(); err == nil || !strings.Contains(first.Output(), "another mirror has taken") {
		t.Fatalf("the first of two mirrors ended with %v", err)
	}
	cutOver(t, second)
}
