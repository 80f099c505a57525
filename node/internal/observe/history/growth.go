package history

// Growth is a steady rise in the size of the data.
type Growth struct {
	BytesPerSecond float64 `json:"bytes_per_s"`
	// OverMs is how long a time it was fitted to.
	OverMs int64 `json:"over_ms"`
	// FullInMs is when maxmemory will be reached at that rate. It is null with no maxmemory.
	FullInMs *int64 `json:"full_in_ms"`
}

const (
	leastFitted = 5
	// steadiness is the least share of the variance that a line must explain.
	steadiness = 0.8
	// horizonMs is as far ahead as a forecast goes.
	horizonMs = 52 * weekMs
)

// Growth returns how this node's data grows, or nil if it does not, or not steadily. It goes by the shortest time that
// shows a trend: a new leak is lost in a day's points, and a slow one in the noise of five minutes.
func (r *Recorder) Growth() *Growth {
	now, steps := r.node.Replica.Cluster.Now(), r.steps.All()
	for _, points := range [][]Point{
		since(steps, now-5*minuteMs), since(steps, now-hourMs), since(r.minutes.All(), now-24*hourMs),
	} {
		if g := fit(points); g != nil {
			g.forecast(r.node.Replica.Summary().UsedBytes, r.node.Replica.Settings().MaxMemory)
			return g
		}
	}
	return nil
}

// sooner reports whether g is the more pressing. Either may be nil.
func (g *Growth) sooner(other *Growth) bool {
	switch {
	case g == nil || other == nil:
		return g != nil
	case g.FullInMs != nil && other.FullInMs != nil:
		return *g.FullInMs < *other.FullInMs
	}
	return g.BytesPerSecond > other.BytesPerSecond
}

func (g *Growth) forecast(used, limit int64) {
	if limit > 0 {
		g.FullInMs = new(int64(min(1000*float64(max(limit-used, 0))/g.BytesPerSecond, horizonMs)))
	}
}

// fit fits a line by least squares. A rise that has ended is no growth, so the last quarter must have its part in it.
func fit(points []Point) *Growth {
	if len(points) < leastFitted {
		return nil
	}
	first, end, n := points[0], points[len(points)-1], float64(len(points))
	var x, y, xx, xy, yy float64
	for i := range points {
		seconds, bytes := float64(points[i].AtMs-first.AtMs)/1000, points[i].Memory-first.Memory
		x, y = x+seconds, y+bytes
		xx, xy, yy = xx+seconds*seconds, xy+seconds*bytes, yy+bytes*bytes
	}
	xx, xy, yy = xx-x*x/n, xy-x*y/n, yy-y*y/n
	if xy <= 0 || xx <= 0 || xy*xy < steadiness*xx*yy {
		return nil
	}
	slope, lately := xy/xx, points[(len(points)-1)*3/4]
	if end.Memory-lately.Memory < slope*float64(end.AtMs-lately.AtMs)/1000/4 {
		return nil
	}
	return &Growth{BytesPerSecond: slope, OverMs: end.AtMs - first.AtMs}
}
