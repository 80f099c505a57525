package bench

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// A row compares one of Mayfly's figures with a reference figure.
type row struct {
	work      string
	unit      string
	figure    string
	reference string // another figure, which the table shows by this name; may be empty
	target    target
}

// A target bounds a row's ratio to its reference or, if absolute, its figure.
// The zero target makes a row that only informs.
type target struct {
	atLeast, atMost float64
	absolute        bool
}

// judge describes the target and says whether the medians meet it.
func (t target) judge(value, reference float64, unit string) (text string, met bool) {
	if !t.absolute {
		value, unit = value/reference, "x"
	}
	switch {
	case t.atLeast != 0:
		return fmt.Sprintf("at least %g %s", t.atLeast, unit), value >= t.atLeast
	case t.atMost != 0:
		return fmt.Sprintf("at most %g %s", t.atMost, unit), value <= t.atMost
	}
	return "", true
}

// table renders the rows as Markdown and counts the targets missed.
func table(rows []row, all figures) (text string, missed int, err error) {
	text = "| Work | Mayfly (range) | Against | Ratio | Target | Met |\n| --- | ---: | --- | ---: | --- | --- |\n"
	for _, r := range rows {
		values, references := all[r.figure], all[r.reference]
		if len(values) == 0 || (r.reference != "" && len(references) == 0) {
			return "", 0, fmt.Errorf("no trial measured the figures of %q", r.work)
		}
		value, reference := median(values), math.NaN()
		ours := fmt.Sprintf("%s %s (%s to %s)", number(value), r.unit, number(slices.Min(values)),
			number(slices.Max(values)))
		var against, ratio, verdict string
		if r.reference != "" {
			reference = median(references)
			against = fmt.Sprintf("%s: %s", r.reference, number(reference))
			ratio = fmt.Sprintf("%.2f", value/reference)
		}
		goal, met := r.target.judge(value, reference, r.unit)
		if !met {
			verdict = "**no**"
			missed++
		} else if goal != "" {
			verdict = "yes"
		}
		text += "| " + strings.Join([]string{r.work, ours, against, ratio, goal, verdict}, " | ") + " |\n"
	}
	return text, missed, nil
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// number shows three significant digits, which is more than a run repeats.
func number(value float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	return humanize.Commaf(rounded)
}
