package bench

import (
	"errors"
	"fmt"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// comparedLoads are in the order in which they run: the SETs come first so that the GETs find their keys.
var comparedLoads = []struct {
	work     string
	load     load
	follower bool
}{
	{"SET, pipeline 16, on the leader", pipelinedSet, false},
	{"SET, pipeline 16, through a follower", pipelinedSet, true},
	{"GET, pipeline 16, on the leader", pipelinedGet, false},
	{"GET, no pipeline, on the leader", singleGet, false},
}

const earlierBuild = "earlier "

func init() {
	s := suite{
		name: "before",
		about: "One shard, against the build that --before names, with the loads of the suite speed. " +
			"Without that flag both are the same build, which shows the noise.",
		trials: []trial{
			{"this build", func(r *run) error { return r.measureBuild("") }},
			{"the earlier build", measureEarlierBuild},
		},
	}
	for _, c := range comparedLoads {
		s.rows = append(s.rows, row{c.work, "ops/s", c.work, earlierBuild + c.work, target{atLeast: 0.97}})
	}
	register(s)
}

func measureEarlierBuild(r *run) error {
	lab, err := harness.New(r.before)
	if err != nil {
		return err
	}
	earlier := *r
	earlier.lab = lab
	err = earlier.measureBuild(earlierBuild)
	if err != nil {
		err = fmt.Errorf("%w\n%s", err, lab.Logs())
	}
	return errors.Join(err, lab.Close())
}

func (r *run) measureBuild(prefix string) error {
	return r.withRoles(func(leader, follower *harness.Server) error {
		for _, c := range comparedLoads {
			server := leader
			if c.follower {
				server = follower
			}
			if err := r.apply(prefix+c.work, server, c.load); err != nil {
				return err
			}
		}
		return nil
	})
}
