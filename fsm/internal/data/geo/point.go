package geo

import "math"

const (
	maxLongitude = 180
	// maxLatitude is where the Web Mercator map ends.
	maxLatitude = 85.05112878
	// earthRadius, in metres, is that of the sphere on which Redis measures.
	earthRadius = 6372797.560856
	// degree is rounded twice, as in Redis.
	degree = float64(math.Pi) / 180

	// fullDepth is how many times a score halves each axis.
	fullDepth = 26
)

// point is a position in degrees.
type point struct{ lon, lat float64 }

func radians(degrees float64) float64 { return float64(degrees * degree) }

// northSouth returns the metres between the latitudes of two points.
func northSouth(a, b point) float64 {
	return float64(earthRadius * math.Abs(radians(b.lat)-radians(a.lat)))
}

// distance returns the metres along a great circle, by the haversine formula.
func distance(a, b point) float64 {
	across := sin(float64((radians(b.lon) - radians(a.lon)) / 2))
	if across == 0 {
		return northSouth(a, b)
	}
	from, to := radians(a.lat), radians(b.lat)
	along := sin(float64((to - from) / 2))
	return float64(2 * earthRadius * asin(math.Sqrt(float64(along*along)+float64(cos(from)*cos(to)*across*across))))
}

// cell is one rectangle of the grid that halves each axis depth times. A
// member's score is its cell at full depth with the bits of x and y interleaved,
// so the members of any cell are one range of scores.
type cell struct {
	x, y  uint32
	depth int
}

// slot returns which of the 2^depth parts of the axis from -limit to limit holds v.
func slot(v, limit float64, depth int) uint32 {
	return uint32((v + limit) / (2 * limit) * float64(int(1)<<depth))
}

// edge returns where that part starts.
func edge(slot uint32, limit float64, depth int) float64 {
	return float64(float64(slot)/float64(int(1)<<depth)*(2*limit)) - limit
}

func (p point) cell(depth int) cell {
	return cell{slot(p.lon, maxLongitude, depth), slot(p.lat, maxLatitude, depth), depth}
}

func (c cell) corners() (southWest, northEast point) {
	return point{edge(c.x, maxLongitude, c.depth), edge(c.y, maxLatitude, c.depth)},
		point{edge(c.x+1, maxLongitude, c.depth), edge(c.y+1, maxLatitude, c.depth)}
}

// moved returns a neighbour. The grid wraps round on both axes.
func (c cell) moved(east, north int) cell {
	mask := uint32(1)<<c.depth - 1
	if east != 0 {
		c.x = (c.x + uint32(east)) & mask
	}
	if north != 0 {
		c.y = (c.y + uint32(north)) & mask
	}
	return c
}

func (c cell) bits() uint64 { return spread(c.x)<<1 | spread(c.y) }

// scores returns the half-open range of the scores inside the cell.
func (c cell) scores() (from, to float64) {
	shift := 2 * (fullDepth - c.depth)
	return float64(c.bits() << shift), float64((c.bits() + 1) << shift)
}

func (p point) score() float64 { return float64(p.cell(fullDepth).bits()) }

// pointAt returns the middle of a score's cell. ZADD can store any score.
func pointAt(score float64) point {
	bits := truncate(score)
	low, high := cell{gather(bits >> 1), gather(bits), fullDepth}.corners()
	return point{min((low.lon+high.lon)/2, maxLongitude), min((low.lat+high.lat)/2, maxLatitude)}
}

// truncate converts as Redis does on x86-64. Go leaves what is out of range to the processor.
func truncate(score float64) uint64 {
	switch {
	case score >= 1<<64:
		return 0
	case score >= 0:
		return uint64(score)
	}
	return uint64(int64(max(score, math.MinInt64)))
}

// geohash returns the standard text form, whose latitudes reach the poles. A
// score has too few bits for the last character.
func (p point) geohash() []byte {
	const alphabet = "0123456789bcdefghjkmnpqrstuvwxyz"
	bits := cell{x: slot(p.lon, maxLongitude, fullDepth), y: slot(p.lat, 90, fullDepth)}.bits()
	text := make([]byte, 0, 11)
	for shift := 2*fullDepth - 5; shift >= 0; shift -= 5 {
		text = append(text, alphabet[bits>>shift&31])
	}
	return append(text, '0')
}

// stripes[i] has alternate runs of 2^i set and clear bits.
var stripes = [...]uint64{0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f,
	0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff}

// spread moves bit i to bit 2i.
func spread(v uint32) uint64 {
	bits := uint64(v)
	for i := 4; i >= 0; i-- {
		bits = (bits | bits<<(1<<i)) & stripes[i]
	}
	return bits
}

// gather moves bit 2i to bit i.
func gather(bits uint64) uint32 {
	bits &= stripes[0]
	for i := range 5 {
		bits = (bits | bits>>(1<<i)) & stripes[i+1]
	}
	return uint32(bits)
}
