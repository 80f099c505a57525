package history

import (
	"cmp"
	"slices"
	"unique"

	"github.com/mayfly/mayfly/node/internal/observe/archive"
)

const (
	// There is a footprint for each recentSizesMs of the last hour, and for each weekSizesMs of the last week.
	recentSizesMs = 10_000
	weekSizesMs   = 15 * minuteMs
	// familiesTraced is how many prefixes a footprint has.
	familiesTraced = 48
)

// Footprint is the size of the largest families of keys at one moment.
type Footprint struct {
	AtMs     int64        `json:"at_ms"`
	Families []FamilySize `json:"families"`
	// Floor is the most that a family which is not listed can have had.
	Floor int64 `json:"floor"`
}

// FamilySize is part of a Footprint.
type FamilySize struct {
	DB     int    `json:"db,omitempty"`
	Prefix Shared `json:"prefix"`
	Bytes  int64  `json:"bytes"`
}

// Shared is a string of which there is one copy, however many footprints have it.
type Shared struct{ handle unique.Handle[string] }

// MarshalText implements encoding.TextMarshaler.
func (s Shared) MarshalText() ([]byte, error) {
	if s == (Shared{}) {
		return nil, nil
	}
	return []byte(s.handle.Value()), nil
}

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Shared) UnmarshalText(text []byte) error {
	s.handle = unique.Make(string(text))
	return nil
}

// Bytes returns the size of a family, or if it is not listed the most that it can have been.
func (f Footprint) Bytes(db int, prefix string) (bytes int64, listed bool) {
	name := Shared{unique.Make(prefix)}
	i := slices.IndexFunc(f.Families, func(size FamilySize) bool { return size.DB == db && size.Prefix == name })
	if i < 0 {
		return f.Floor, f.Floor == 0
	}
	return f.Families[i].Bytes, true
}

func (r *Recorder) addFootprint(atMs int64) {
	report := r.node.Sizes.Report()
	if report == nil {
		return
	}
	for everyMs, series := range map[int64]*archive.Series[Footprint]{
		recentSizesMs: r.recentSizes, weekSizesMs: r.weekSizes,
	} {
		if latest := last(series.All(), 1); len(latest) > 0 && latest[0].AtMs/everyMs == atMs/everyMs {
			continue
		}
		f := Footprint{AtMs: atMs, Families: make([]FamilySize, min(len(report.Families), familiesTraced))}
		for i, family := range report.Families[:len(f.Families)] {
			f.Families[i] = FamilySize{family.DB, Shared{unique.Make(family.Prefix)}, family.Bytes}
		}
		if len(report.Families) > familiesTraced {
			f.Floor = report.Families[familiesTraced].Bytes
		}
		series.Add(f)
	}
}

// Footprints returns about so many of this node's own, spread over the time since fromMs, oldest first.
func (r *Recorder) Footprints(fromMs int64, most int) (spread []Footprint) {
	all := slices.Concat(r.weekSizes.All(), r.recentSizes.All())
	slices.SortFunc(all, func(a, b Footprint) int { return cmp.Compare(a.AtMs, b.AtMs) })
	var nextMs int64
	for _, f := range all {
		if f.AtMs >= max(fromMs, nextMs) {
			spread = append(spread, f)
			nextMs = f.AtMs + 1 + (all[len(all)-1].AtMs-spread[0].AtMs)/int64(most)
		}
	}
	return spread
}
