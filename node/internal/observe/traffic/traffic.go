// Package traffic finds out where a node's load goes and where it comes from: the hottest keys and prefixes, the
// busiest clients, and the time of each command. It also serves HOTKEYS.
//
// A Sampler looks at about a thousand commands a second, whatever the load, each of which stands for all that were
// passed over. It counts them in windows of a few seconds, and reports on the last few windows. The commands are
// those of the node's own clients, so the reports of all nodes add up to the cluster's.
package traffic

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/node/internal/observe/prefix"
	"github.com/mayfly/mayfly/node/internal/observe/sketch"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
	"github.com/mayfly/mayfly/node/internal/session"
)

const (
	// Window is the time between calls of Rotate, and Span the time that a report covers.
	Window = 3 * time.Second
	Span   = 10 * Window
	// windowSamples is the aim. Each time that a window takes twice as many, sampling gets burstFactor times rarer.
	windowSamples = 3000
	burstFactor   = 8
	// rowsCounted are told apart in each list during a window, and the heaviest rowsKept are kept.
	rowsCounted = 1024
	rowsKept    = 128
	// commandKeys is the most keys of one command that are looked at.
	commandKeys = 8
	nameBytes   = 512
)

// introductions come while a client has only half said who it is. Counting them would make up a client for each step.
var introductions = []string{"hello", "auth", "client|setname", "client|setinfo"}

// Sampler is safe for concurrent use, but only one goroutine may call Rotate.
type Sampler struct {
	setEvery func(n uint32)
	latest   atomic.Pointer[Report]
	windows  []window // oldest first

	mu      sync.Mutex // guards the rest
	every   uint32
	samples int
	total   Use
	tables  map[Kind]*sketch.Table[Use]
	scratch []byte
}

type window struct {
	counts *Report
	length time.Duration
}

// NewSampler returns a sampler that takes nothing until Start.
func NewSampler(sessions *session.Server) *Sampler {
	s := newSampler()
	s.setEvery = sessions.NewTap(s.take).SetEvery
	return s
}

func newSampler() *Sampler {
	s := &Sampler{}
	s.latest.Store(&Report{})
	return s
}

// Start begins to sample.
func (s *Sampler) Start() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scratch = make([]byte, 0, 2*nameBytes)
	s.beginWindow(1)
}

// Report returns the load of the last Span.
func (s *Sampler) Report() *Report { return s.latest.Load() }

func (s *Sampler) beginWindow(every uint32) {
	s.every, s.samples, s.total, s.tables = every, 0, Use{}, map[Kind]*sketch.Table[Use]{}
	for _, kind := range kinds {
		s.tables[kind] = sketch.New(rowsCounted, weigher(&s.total))
	}
	s.setEvery(every)
}

// Rotate ends a window of the given length, after Start.
func (s *Sampler) Rotate(length time.Duration) {
	s.mu.Lock()
	counts, tables := &Report{Total: s.total, Samples: s.samples, Lists: map[Kind][]Row{}}, s.tables
	// The rate falls back slowly, so that a load which comes in bursts does not find it at one each time.
	s.beginWindow(max(uint32(s.total.Calls/windowSamples)+1, s.every/2))
	s.mu.Unlock()

	for kind, table := range tables {
		counts.Lists[kind] = heaviest(table)
	}
	s.windows = append(s.windows, window{counts, length})
	s.windows = s.windows[max(len(s.windows)-int(Span/Window), 0):]
	var all []*Report
	var covered time.Duration
	for _, w := range s.windows {
		all, covered = append(all, w.counts), covered+w.length
	}
	s.latest.Store(Sum(all, 1/covered.Seconds()))
}

func (s *Sampler) take(c session.Sample) {
	keys := keysOf(c)
	whole, client := useOf(c, len(keys)), ClientOf(c.Client).ID()
	missed := misses(c, len(keys))
	weight := float64(c.Weight)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.samples++
	if s.samples%(2*windowSamples) == 0 {
		s.every *= burstFactor
		s.setEvery(s.every)
	}
	// Of many keys, those at an even stride from a random start stand for all.
	stride := max((len(keys)+commandKeys-1)/commandKeys, 1)
	for i := rand.N(stride); i < len(keys); i += stride {
		var one Use
		one.Add(whole, 1/float64(len(keys)))
		one.Calls, one.Misses = 1, 0
		if missed(i) {
			one.Misses = 1
		}
		s.countKey(client, c.DB, keys[i], one, weight*float64(stride))
		s.total.Misses += one.Misses * weight * float64(stride)
	}
	s.total.Add(whole, weight)
	if !slices.Contains(introductions, c.Row.Name) {
		s.tables[Clients].At(append(s.scratch, client...)).Add(whole, weight)
	}
	s.tables[Connections].At(strconv.AppendInt(s.scratch, c.Client.ID, 10)).Add(whole, weight)
}

func (s *Sampler) countKey(client string, db int, key []byte, use Use, weight float64) {
	pair := append(append(s.scratch, client...), keySeparator...)
	start := len(pair)
	pair = spell.AppendCut(append(pair, byte(db)), key, nameBytes)
	s.tables[ClientKeys].At(pair).Add(use, weight)
	s.tables[Keys].At(pair[start:]).Add(use, weight)
	prefix.Each(append(s.scratch, byte(db)), key, func(family []byte) {
		s.tables[Families].At(family).Add(use, weight)
	})
}
