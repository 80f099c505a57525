package geo

import (
	"math"
	"slices"
)

// shape is the area of a search: a circle, or a box along the meridians.
type shape struct {
	center point
	box    bool
	// halfWidth and halfHeight are in the client's unit. For a circle both are the radius.
	halfWidth, halfHeight float64
	// unit is in metres.
	unit float64
}

// contains also returns the metres from the center.
func (s *shape) contains(p point) (metres float64, inside bool) {
	reach := float64(s.halfHeight * s.unit)
	if !s.box {
		// Most points that are too far north or south need no trigonometry.
		const margin = 1.000001
		if northSouth(s.center, p) > reach*margin {
			return 0, false
		}
		metres = distance(s.center, p)
		return metres, metres <= reach
	}
	if northSouth(s.center, p) > reach || distance(p, point{s.center.lon, p.lat}) > s.halfWidth*s.unit {
		return 0, false
	}
	return distance(s.center, p), true
}

// depth estimates the finest grid in which nine cells cover the shape.
func (s *shape) depth() int {
	const halfEquator = 20037726.37
	reach := s.halfWidth
	if s.box {
		reach = math.Sqrt(float64(s.halfWidth*s.halfWidth) + float64(s.halfHeight*s.halfHeight))
	}
	reach = float64(reach * s.unit)
	if reach == 0 {
		return fullDepth
	}
	depth := -1
	for ; reach < halfEquator; reach += reach {
		depth++
	}
	// Cells narrow towards the poles.
	for _, latitude := range []float64{66, 80} {
		if math.Abs(s.center.lat) > latitude {
			depth--
		}
	}
	return min(max(depth, 1), fullDepth)
}

// bounds returns the corners of a rectangle around a shape that is smaller than a hemisphere.
func (s *shape) bounds() (southWest, northEast point) {
	height := s.halfHeight * s.unit / earthRadius / degree
	poleward := s.center.lat + height
	if s.center.lat < 0 {
		poleward = s.center.lat - height
	}
	width := s.halfWidth * s.unit / earthRadius / cos(radians(poleward)) / degree
	return point{s.center.lon - width, s.center.lat - height}, point{s.center.lon + width, s.center.lat + height}
}

// neighbours are steps east and north. Their order is that of an unsorted reply.
var neighbours = [...][2]int{{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}}

// cells returns the cells to search: the center's, and the neighbours that the shape reaches.
func (s *shape) cells() []cell {
	middle := s.center.cell(s.depth())
	var low, high point
	if middle.depth > 1 {
		low, high = s.bounds()
		reachedLow, _ := middle.moved(-1, -1).corners()
		_, reachedHigh := middle.moved(1, 1).corners()
		if reachedLow.lon > low.lon || reachedLow.lat > low.lat ||
			reachedHigh.lon < high.lon || reachedHigh.lat < high.lat {
			middle = s.center.cell(middle.depth - 1)
		}
	}
	ownLow, ownHigh := middle.corners()
	cells := make([]cell, 0, len(neighbours))
	for _, step := range neighbours {
		east, north := step[0], step[1]
		needless := middle.depth > 1 &&
			(east < 0 && ownLow.lon < low.lon || east > 0 && ownHigh.lon > high.lon ||
				north < 0 && ownLow.lat < low.lat || north > 0 && ownHigh.lat > high.lat)
		if next := middle.moved(east, north); !needless && !slices.Contains(cells, next) {
			cells = append(cells, next)
		}
	}
	return cells
}
