// Package bench measures Mayfly beside Redis on one machine. Each suite is one
// file that registers its trials and the rows of its table.
package bench

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// A suite is a set of trials and the table made from their figures.
//
// A machine's speed drifts, so a figure means little alone. The trials take
// turns, round after round, each on fresh servers with nothing else running,
// and the table compares the medians.
type suite struct {
	name   string
	about  string
	trials []trial
	rows   []row
}

// A trial starts the servers of one system and records figures.
type trial struct {
	name    string
	measure func(*run) error
}

var suites = map[string]suite{}

func register(s suite) { suites[s.name] = s }

// options are the choices that hold for every suite.
type options struct {
	binary   string
	before   string // an earlier build to compare with
	rounds   int
	scale    float64
	progress io.Writer
}

// figures holds each measured quantity's values, one for each round.
type figures map[string][]float64

// A run is one trial in one round.
type run struct {
	options
	ctx     context.Context
	lab     *harness.Lab
	figures figures
}

func (r *run) record(figure string, value float64) {
	r.figures[figure] = append(r.figures[figure], value)
	_, _ = fmt.Fprintf(r.progress, "  %s: %s\n", figure, number(value))
}

// scaled returns a count of requests or keys, adjusted by --scale.
func (r *run) scaled(n int) int { return max(1, int(float64(n)*r.scale)) }

func (s suite) measure(ctx context.Context, o options) (figures, error) {
	all := figures{}
	for round := range o.rounds {
		for _, t := range s.trials {
			_, _ = fmt.Fprintf(o.progress, "%s, round %d of %d: %s\n", s.name, round+1, o.rounds, t.name)
			lab, err := harness.New(o.binary)
			if err != nil {
				return nil, err
			}
			err = t.measure(&run{options: o, ctx: ctx, lab: lab, figures: all})
			if ctx.Err() != nil {
				err = context.Cause(ctx)
			} else if err != nil {
				err = fmt.Errorf("%s, %s: %w\n%s", s.name, t.name, err, lab.Logs())
			}
			if err := errors.Join(err, lab.Close()); err != nil {
				return nil, err
			}
		}
	}
	return all, nil
}
