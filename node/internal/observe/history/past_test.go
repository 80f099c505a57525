package history

import (
	"fmt"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/mayfly/mayfly/cluster"
	"github.com/mayfly/mayfly/node/internal/observe/archive"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
)

func TestEveryFigureHasAWayToBeJoined(t *testing.T) {
	var p Point
	for _, m := range measures {
		for _, field := range m.fields(&p) {
			*field++
		}
	}
	for field, value := range reflect.ValueOf(p).Fields() {
		if value.CanFloat() && value.Float() != 1 {
			t.Errorf("%s is in %v measures", field.Name, value.Float())
		}
	}
}

func TestASpikeOfYesterdayStaysInTheMinutes(t *testing.T) {
	r := &Recorder{steps: archive.New[Point]("", "", hourMs/stepMs),
		minutes: archive.New[Point]("", "", weekMs/minuteMs),
		events:  archive.New[Event]("", "", 1), snapshots: archive.New[Event]("", "", 1)}
	const start, spike = 1000 * hourMs, 1001*hourMs + 10_000
	for at := int64(start + stepMs); at <= start+4*hourMs; at += stepMs {
		p := Point{AtMs: at, Ops: 10, ReadP99: 1, NodesUp: 3}
		if at == spike {
			p.Ops, p.ReadP99, p.NodesUp = 310, 500, 2
		}
		r.addPoint(p)
	}
	got := r.ownPast(Range{start + hourMs - minuteMs, start + hourMs + minuteMs, minuteMs}).Points
	want := []Point{{AtMs: start + hourMs, Ops: 10, ReadP99: 1, NodesUp: 3},
		{AtMs: start + hourMs + minuteMs, Ops: 20, ReadP99: 500, NodesUp: 2}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if steps, minutes := len(r.steps.All()), len(r.minutes.All()); steps != 1800 || minutes != 240 {
		t.Errorf("kept %d steps and %d minutes", steps, minutes)
	}
}

func TestOnlyASteadyRiseIsGrowth(t *testing.T) {
	for name, c := range map[string]struct {
		memory func(second float64) float64
		grows  bool
	}{
		"a leak":             {func(s float64) float64 { return 1e9 + 1000*s + 5000*math.Sin(s) }, true},
		"level":              {func(float64) float64 { return 1e9 }, false},
		"noise":              {func(s float64) float64 { return 1e9 + s + 5000*math.Sin(s) }, false},
		"a fall":             {func(s float64) float64 { return 1e9 - 1000*s }, false},
		"a load that's over": {func(s float64) float64 { return 1000 * min(s, 220) }, false},
	} {
		var points []Point
		for second := int64(0); second < 300; second += 2 {
			points = append(points, Point{AtMs: 1000 * second, Memory: c.memory(float64(second))})
		}
		g := fit(points)
		if (g != nil) != c.grows {
			t.Errorf("%s: got %+v", name, g)
		} else if g != nil {
			g.forecast(1e9, 1e9+3_600_000)
			if math.Abs(float64(*g.FullInMs-hourMs)) > minuteMs {
				t.Errorf("%s: full in %d ms, want an hour", name, *g.FullInMs)
			}
		}
	}
}

func TestAReplacedNodeHasNotLeft(t *testing.T) {
	lost, successor := cluster.Member{ID: "1", Name: "b"}, cluster.Member{ID: "2", Name: "b", Alive: true}
	const replaced = "b was replaced by a new member of that name"
	for want, stories := range map[string][][][]cluster.Member{
		replaced:             {{{lost}, {lost, successor}, {successor}}, {{lost}, {successor}}},
		"b left the cluster": {{{lost}, {}}},
	} {
		for _, story := range stories {
			var told []string
			for i := range story[1:] {
				for _, e := range memberChanges(story[i], story[i+1]) {
					told = append(told, e.Text)
				}
			}
			if got := strings.Join(told, "; "); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
}

func TestWhatSeveralNodesSawIsOneEvent(t *testing.T) {
	seen := func(node string, times ...int64) fleet.Answer[[]Event] {
		a := fleet.Answer[[]Event]{Member: fleet.Member{Name: node}}
		for _, at := range times {
			a.Value = append(a.Value, Event{AtMs: at, Kind: kindDeparture, Text: "c became unreachable"})
		}
		return a
	}
	var got string
	for _, e := range mergeEvents([]fleet.Answer[[]Event]{seen("a", 2000, 9000), seen("b", 1000, 9500, hourMs)}) {
		got += fmt.Sprint(e.AtMs, e.SeenBy, ";")
	}
	if want := "1000 [b a];9000 [a b];3600000 [b];"; strings.ReplaceAll(got, "] ", "]") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
