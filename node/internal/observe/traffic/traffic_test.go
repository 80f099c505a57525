package traffic

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/session"
)

var (
	get  = &session.Row{Spec: command.Spec{Name: "get", Flags: command.Read, Keys: command.FirstKey}}
	mget = &session.Row{Spec: command.Spec{Name: "mget", Flags: command.Read, Keys: command.AllKeys}}
	set  = &session.Row{Spec: command.Spec{Name: "set", Flags: command.Write, Keys: command.FirstKey}}
)

// rig stands in for the sessions' tap.
type rig struct {
	*Sampler
	rate   uint32
	random *rand.Rand
}

func newRig() *rig {
	r := &rig{Sampler: newSampler(), random: rand.New(rand.NewPCG(1, 2))}
	r.setEvery = func(n uint32) { r.rate = n }
	r.Start()
	return r
}

func (r *rig) run(client string, row *session.Row, reply string, keys ...string) {
	if r.random.Uint32N(r.rate) != 0 {
		return
	}
	args := [][]byte{[]byte(row.Name)}
	for _, key := range keys {
		args = append(args, []byte(key))
	}
	r.take(session.Sample{Weight: int(r.rate), Row: row, Args: args,
		Client: session.Identity{Name: client, Addr: &net.TCPAddr{}},
		Reply:  session.Span{In: &resp.Writer{Buf: []byte(reply)}, To: len(reply)}})
}

func (r *rig) find(t *testing.T, kind Kind, name string) Use {
	t.Helper()
	rows := r.Report().Lists[kind]
	i := slices.IndexFunc(rows, func(row Row) bool { return string(row.Name) == "\x00"+name })
	if i < 0 {
		t.Fatalf("%s is not among the %s", name, kind)
	}
	return rows[i].Use
}

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance*want {
		t.Errorf("%s: got %.2f, want %.2f", what, got, want)
	}
}

func TestEstimatesOfZipfLoadAreNearTheTruth(t *testing.T) {
	const perWindow, windows = 100_000, int(Span / Window)
	r := newRig()
	popularity := rand.NewZipf(r.random, 1.1, 1, 1_000_000)
	reads, misses, writes := map[string]float64{}, 0.0, 0.0
	for i := range perWindow * windows {
		key := fmt.Sprint("page:", popularity.Uint64())
		switch {
		case i%100 == 0: // rare beside the reads, yet the hottest of the writes
			r.run("counter", set, "+OK\r\n", "hits")
			writes++
		case i%4 == 0:
			r.run("web", get, "$-1\r\n", key)
			reads[key]++
			misses++
		default:
			r.run("web", get, "$1\r\nv\r\n", key)
			reads[key]++
		}
		if (i+1)%perWindow == 0 {
			r.Rotate(Window)
		}
	}
	seconds, report := Span.Seconds(), r.Report()
	for rank := range 10 {
		key := fmt.Sprint("page:", rank)
		near(t, key, r.find(t, Keys, key).Reads*seconds, reads[key], 0.15)
	}
	near(t, "writes", r.find(t, Keys, "hits").Writes*seconds, writes, 0.15)
	pages := r.find(t, Families, "page:*")
	near(t, "miss rate", pages.Misses/pages.Reads, misses/(perWindow*float64(windows)-writes), 0.05)
	near(t, "calls", report.Total.Calls*seconds, perWindow*float64(windows), 0.03)
	for key, client := range map[string]string{"\x00hits": "counter", "\x00page:0": "web"} {
		sends := func(row Row) bool { return row.KeyName() == key && row.Client().Name == client }
		if !slices.ContainsFunc(report.Lists[ClientKeys], sends) {
			t.Errorf("%q is not traced to %s", key, client)
		}
	}
	if report.Samples > 2*windows*windowSamples {
		t.Errorf("took %d samples", report.Samples)
	}

	for range windows {
		r.Rotate(Window)
	}
	if rows := r.Report().Lists[Keys]; len(rows) > 0 || r.rate != 1 {
		t.Errorf("after a quiet span, %d keys are hot and one command in %d is taken", len(rows), r.rate)
	}
}

func TestEachKeyOfAnMGETHitsOrMisses(t *testing.T) {
	r := newRig()
	r.run("web", mget, "*3\r\n$40\r\n"+strings.Repeat("$-1\r\n", 8)+"\r\n$-1\r\n$0\r\n\r\n", "a", "b", "c")
	r.Rotate(Window)
	for key, want := range map[string]float64{"a": 0, "b": 1, "c": 0} {
		if use := r.find(t, Keys, key); use.Misses/use.Reads != want {
			t.Errorf("%s: %+v", key, use)
		}
	}
}

func TestScatteredWritesDoNotCrowdOutTheReads(t *testing.T) {
	r := newRig()
	for i := range 3000 {
		r.run("web", get, "$-1\r\n", "first")
		if i%10 == 0 {
			r.run("web", set, "+OK\r\n", fmt.Sprint("new:", i))
		}
	}
	r.run("web", get, "$-1\r\n", "second")
	r.Rotate(Window)
	near(t, "reads", r.find(t, Keys, "second").Reads*Window.Seconds(), 1, 0.01)
}
