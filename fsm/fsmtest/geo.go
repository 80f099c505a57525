package fsmtest

import "strconv"

// coordinate makes a longitude or latitude: near one of a few spots, so that
// searches of every size find something, or now and then a limit or beyond it.
func coordinate(spots []float64, limits ...string) word {
	return func(g *Generator) string {
		if g.oneIn(60) {
			return g.pick(limits...)
		}
		spot := spots[max(0, g.rand.IntN(2*len(spots))-len(spots))]
		spread := []float64{0.01, 0.5, 4}[g.rand.IntN(3)]
		return strconv.FormatFloat(spot+spread*(2*g.rand.Float64()-1), 'f', 6, 64)
	}
}

func init() {
	const (
		at     = "<longitude> <latitude>"
		radius = "<geo-length> <geo-unit>"
		area   = "(FROMMEMBER <place>|FROMLONLAT " + at + ") (BYRADIUS " + radius + "|BYBOX <geo-length> " +
			radius + ")"
		details = "[WITHCOORD] [WITHDIST] [WITHHASH]"
		limit   = "[ASC|DESC] [COUNT <count> [ANY]]"
		// A stored distance can differ from Redis's in its last bit, so only the order is compared.
		distances = " ; ZRANGE geo:distances 0 -1 ; DEL geo:distances"
	)
	register(family{
		name: "geo",
		words: map[string]word{
			// These keys are apart from the sorted sets, whose members would tie for
			// distance. With COUNT, Redis puts ties in an order of its own.
			"geo":       oneOf("geo:1", "geo:1", "geo:2", "geo:3"),
			"place":     func(g *Generator) string { return "p" + g.between(1, []int64{4, 40}[g.rand.IntN(2)]) },
			"longitude": coordinate([]float64{13, -0.001, 176, -176}, "180", "-180", "180.000001", "inf"),
			"latitude":  coordinate([]float64{38, 0.001, 68, -81}, "85.05112878", "-85.05112878", "85.06", "-1e30"),
			"geo-unit":  oneOf("m", "km", "km", "KM", "mi", "ft"),
			"geo-length": func(g *Generator) string {
				if g.oneIn(15) {
					return g.pick("0", "inf", "1e308", "1e-320", "-1")
				}
				return g.between(1, 99) + "e" + g.between(-1, 4)
			},
		},
		rules: []rule{
			{syntax: "GEOADD <geo> [NX|XX] [CH] (" + at + " <place>)...", weight: 60},
			{syntax: "GEOADD <geo> (NX|XX|CH)... [" + at + " <place>]", weight: 3},
			{syntax: "GEOADD <key> " + at + " <value>", weight: 3},
			{syntax: "GEOPOS (<geo> [<place>...]|<key> <value>...)", agree: sameScores},
			{syntax: "GEOHASH (<geo> [<place>...]|<key> <value>...)"},
			{syntax: "GEODIST (<geo> <place> <place>|<key> <value> <value>) [<geo-unit>]"},
			{syntax: "GEOSEARCH <geo> " + area + " " + limit + " " + details, weight: 40, agree: sameScores},
			{syntax: "GEOSEARCH <key> " + area + " " + details, weight: 5, agree: sameScores},
			{syntax: "GEOSEARCH <geo> (FROMMEMBER <place>|FROMLONLAT " + at + "|BYRADIUS " + radius +
				"|BYBOX 9 9 km|STOREDIST|STORE geo:3|ANY)... ASC ASC", weight: 5},
			{syntax: "GEOSEARCHSTORE (geo:3|geo:3|<key>) <geo> " + area + " " + limit, intact: 2},
			{syntax: "GEOSEARCHSTORE geo:distances <geo> " + area + " " + limit + " STOREDIST" + distances, intact: 2},
			{syntax: "GEORADIUS <geo> " + at + " " + radius + " " + limit + " (" + details + "|STORE geo:3 [WITHDIST])",
				agree: sameScores},
			{syntax: "GEORADIUS <geo> " + at + " " + radius + " STOREDIST geo:distances " + limit + distances,
				intact: 7, weight: 5},
			{syntax: "GEORADIUS_RO <geo> " + at + " " + radius + " " + limit + " (" + details + "|" + details +
				"|STORE geo:3)", agree: sameScores},
			{syntax: "GEORADIUSBYMEMBER <geo> <place> " + radius + " " + limit + " (" + details + "|STORE geo:3)",
				agree: sameScores},
			{syntax: "GEORADIUSBYMEMBER_RO <geo> <place> " + radius + " " + limit + " " + details, agree: sameScores},
		},
	})
}
