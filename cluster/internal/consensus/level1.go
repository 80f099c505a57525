package consensus

import "time"

// A leader of level 1 relies on its lease for 300 ms. So a promise is longer for as long as such a build may lead:
// until this node has applied level 2. A build that cannot apply that entry serves no read from its commit on.
const (
	levelOnePromiseTime = 400 * time.Millisecond
	shortPromiseLevel   = 2
)

func promiseTimeAt(level uint32) time.Duration {
	if level < shortPromiseLevel {
		return levelOnePromiseTime
	}
	return promiseTime
}
