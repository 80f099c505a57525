package bench

import (
	"fmt"
	"html"
	"math"
	"os"
	"strings"
)

const (
	// plotVariable is the environment variable that names the plot's file.
	plotVariable = "BENCH_PLOT"
	plotPoints   = 120
)

func curvePoint(name string, point int) string { return fmt.Sprint(name, ", dead keys at ", point) }

// savePlot draws the medians of the rounds so far, if a file is named.
func (r *run) savePlot(names []string) error {
	path := os.Getenv(plotVariable)
	if path == "" {
		return nil
	}
	return os.WriteFile(path, []byte(plot(names, r.figures)), 0o644)
}

// plot draws dead keys over time. The scale is logarithmic, since the
// strategies differ a thousandfold, and its foot stands for one key or none.
func plot(names []string, all figures) string {
	const left, right, top, bottom = 70.0, 690.0, 70.0, 340.0
	curves, decades := make([][]float64, len(names)), 1.0
	for i, name := range names {
		for point := range plotPoints + 1 {
			height := math.Log10(max(median(all[curvePoint(name, point)]), 1))
			curves[i], decades = append(curves[i], height), max(decades, math.Ceil(height))
		}
	}
	x := func(share float64) float64 { return left + share*(right-left) }
	y := func(height float64) float64 { return bottom - height/decades*(bottom-top) }

	parts := []string{
		`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 390" role="img" font-family="sans-serif" ` +
			`font-size="13" fill="#222">`,
		`<title>Dead keys still held over time, by expiry strategy</title>`,
		`<rect width="720" height="390" fill="#fff"/>`,
		fmt.Sprintf(`<rect x="%g" y="%g" width="%g" height="%g" fill="#f3f3f3"/>`,
			left, top, x(dueSpan.Seconds()/watchSpan.Seconds())-left, bottom-top),
	}
	label := func(x, y float64, anchor, text string) {
		parts = append(parts,
			fmt.Sprintf(`<text x="%.1f" y="%.1f" text-anchor="%s">%s</text>`, x, y, anchor, html.EscapeString(text)))
	}
	label(left, 24, "start", "Keys past their deadline and not yet removed (log scale; lower is better)")
	label(x(0.5), bottom+40, "middle", "Seconds. Keys fall due in the shaded part.")
	for d := 0.0; d <= decades; d++ {
		parts = append(parts, fmt.Sprintf(`<path d="M%g %.1fH%g" stroke="#ddd"/>`, left, y(d), right))
		text := number(math.Pow(10, d))
		if d == 0 {
			text = "0 or 1"
		}
		label(left-8, y(d)+4, "end", text)
	}
	for s := 0.0; s <= watchSpan.Seconds(); s++ {
		label(x(s/watchSpan.Seconds()), bottom+20, "middle", number(s))
	}
	strokes := []string{
		`stroke="#0072b2"`, `stroke="#e69f00"`, `stroke="#009e73" stroke-dasharray="8 6"`,
		`stroke="#222" stroke-dasharray="2 5"`,
	}
	for i, curve := range curves {
		legend := left + 120*float64(i)
		path := fmt.Sprintf("M%g 46h30M", legend)
		for point, height := range curve {
			path += fmt.Sprintf(" %.1f,%.1f", x(float64(point)/plotPoints), y(height))
		}
		parts = append(parts, fmt.Sprintf(`<path d="%s" fill="none" stroke-width="2.5" stroke-linejoin="round" %s/>`,
			path, strokes[i%len(strokes)]))
		label(legend+36, 50, "start", names[i])
	}
	return strings.Join(parts, "\n") + "\n</svg>\n"
}
