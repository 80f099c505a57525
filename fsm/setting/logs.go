package setting

import (
	"errors"
	"strconv"
	"strings"
)

// LogLevel is loglevel, under Redis's name.
type LogLevel string

var logLevelField = oneOf(func(v *Values) *LogLevel { return &v.LogLevel },
	"debug", "verbose", "notice", "warning", "nothing")

// Percentiles is latency-tracking-info-percentiles: numbers from 0 to 100, with spaces between.
type Percentiles string

const mostPercentiles = 32

var percentilesField = field{
	placeholder: "'PERCENT ...'",
	set: func(v *Values, s string) error {
		words := strings.Fields(s)
		for i, word := range words {
			p, err := strconv.ParseFloat(word, 64)
			if inRange := p >= 0 && p <= 100; err != nil || !inRange || i == mostPercentiles {
				return errors.New("argument must be at most 32 numbers from 0 to 100")
			}
			words[i] = strconv.FormatFloat(p, 'f', -1, 64)
		}
		v.Percentiles = Percentiles(strings.Join(words, " "))
		return nil
	},
	get: func(v *Values) string { return string(v.Percentiles) },
}
