package keyspace

import "math"

// forecastSample is the number of keys after which Forecast stops looking at a partition of a database.
const forecastSample = 1024

// Bucket is what falls due in one interval of a forecast.
type Bucket struct{ Keys, Bytes int64 }

// Forecast returns the keys, and the sum of their sizes, whose Due lies in each of n intervals of
// the given width, the first of which starts at from.
//
// In each partition it reads the deadline index a segment at a time, in hash order, and visits only
// keys that are due before the last interval ends. If there are few, the result is exact. Otherwise
// the segments read so far are a uniform sample, which is scaled up.
func (k *Keyspace) Forecast(from, width Millis, n int) []Bucket {
	buckets := make([]Bucket, max(n, 0))
	if n <= 0 || width <= 0 {
		return buckets
	}
	end := Millis(math.MaxInt64)
	if width <= (end-max(from, 0))/Millis(n) {
		end = from + width*Millis(n)
	}
	sample := make([]Bucket, n)
	for i := range k.Extent() {
		for t := range k.dbs[i].eachTable {
			clear(sample)
			scale := t.sample(sample, from, width, end)
			for j, b := range sample {
				buckets[j].Keys += int64(math.Round(float64(b.Keys) * scale))
				buckets[j].Bytes += int64(math.Round(float64(b.Bytes) * scale))
			}
		}
	}
	return buckets
}

// sample counts part of the table into buckets, and returns how many times larger the whole is.
func (t *table) sample(buckets []Bucket, from, width, end Millis) float64 {
	if len(t.queue) == 0 || !t.queue[0].due.Passed(end) {
		return 1
	}
	visited, covered := 0, 0
	for _, sp := range t.spans {
		if visited >= forecastSample {
			break
		}
		s := sp.segment
		covered += s.keys
		if !s.due.Passed(end) {
			continue
		}
		s.eachDue(0, end, func(r record) {
			visited++
			if due := Millis(r.due()); due >= from {
				size, _ := s.charged(r)
				b := &buckets[uint64(due-from)/uint64(width)]
				b.Keys++
				b.Bytes += size
			}
		})
	}
	return float64(t.keys) / float64(covered)
}
