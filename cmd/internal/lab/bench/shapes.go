package bench

import (
	"errors"
	"strings"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// shapes have few enough keys for the GETs to find what the SETs wrote.
var shapes = []struct {
	name string
	load load
}{
	{"1 KiB values, pipeline 16", load{clients: 50, pipeline: 16, requests: 60_000, valueBytes: 1 << 10, keys: 10_000}},
	{"100 KiB values", load{clients: 50, pipeline: 1, requests: 1_000, valueBytes: 100 << 10, keys: 200}},
	{"one connection", load{clients: 1, pipeline: 1, requests: 1_500, keys: 200}},
	{"1,000 connections", load{clients: 1000, pipeline: 1, requests: 60_000, keys: 10_000}},
}

// shapeTargets has the rows that do more than inform.
var shapeTargets = map[string]target{
	"SET, one connection":            {atLeast: 0.55},
	"SET, 1 KiB values, pipeline 16": {atLeast: 0.8},
}

func init() {
	s := suite{
		name:  "shapes",
		about: "Other sizes and numbers of connections, on the leader, against Redis with `appendfsync always`.",
		trials: []trial{
			{"Mayfly", func(r *run) error {
				return r.withRoles(func(leader, _ *harness.Server) error { return r.eachShape("Mayfly", leader) })
			}},
			{"Redis", func(r *run) error {
				servers, err := r.lab.StartReplicatedRedis(durableRedis...)
				if err != nil {
					return err
				}
				return r.eachShape("Redis", servers[0])
			}},
		},
	}
	for _, shape := range shapes {
		for _, test := range []string{"SET", "GET"} {
			work := test + ", " + shape.name
			s.rows = append(s.rows, row{work, "ops/s", "Mayfly " + work, "Redis " + work, shapeTargets[work]})
		}
	}
	register(s)
}

func (r *run) eachShape(system string, s *harness.Server) (err error) {
	for _, shape := range shapes {
		for _, test := range []string{"SET", "GET"} {
			l := shape.load
			l.test, l.column = strings.ToLower(test), perSecond
			err = errors.Join(err, r.apply(system+" "+test+", "+shape.name, s, l))
		}
	}
	return err
}
