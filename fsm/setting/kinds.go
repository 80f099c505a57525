package setting

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/resp"
)

// field is a kind of value, bound to one member of Values.
type field struct {
	set func(v *Values, text string) error
	get func(v *Values) string

	placeholder, unit, bounds string
}

// Units of time, for field.in.
const (
	microseconds = "microseconds"
	milliseconds = "milliseconds"
	seconds      = "seconds"
	minutes      = "minutes"
)

// in gives a number its unit.
func (f field) in(unit string) field {
	f.placeholder, f.unit = strings.ToUpper(unit), unit
	return f
}

func text(at func(*Values) *string, placeholder string) field {
	return field{
		placeholder: placeholder,
		set:         func(v *Values, s string) error { *at(v) = s; return nil },
		get:         func(v *Values) string { return *at(v) },
	}
}

func yesNo(at func(*Values) *bool) field {
	return field{
		placeholder: "yes|no",
		set: func(v *Values, s string) error {
			yes := strings.EqualFold(s, "yes")
			if !yes && !strings.EqualFold(s, "no") {
				return errors.New("argument must be 'yes' or 'no'")
			}
			*at(v) = yes
			return nil
		},
		get: func(v *Values) string {
			if *at(v) {
				return "yes"
			}
			return "no"
		},
	}
}

func oneOf[T ~string](at func(*Values) *T, choices ...T) field {
	names := make([]string, len(choices))
	for i, c := range choices {
		names[i] = string(c)
	}
	return field{
		placeholder: strings.Join(names, "|"),
		set: func(v *Values, s string) error {
			choice := T(strings.ToLower(s))
			if !slices.Contains(choices, choice) {
				return errors.New("argument(s) must be one of the following: " + strings.Join(names, ", "))
			}
			*at(v) = choice
			return nil
		},
		get: func(v *Values) string { return string(*at(v)) },
	}
}

func number[T int | int64](at func(*Values) *T, least, most T, parse func(string) (int64, error)) field {
	return field{
		placeholder: "N",
		bounds:      describeBounds(int64(least), int64(most)),
		set: func(v *Values, s string) error {
			n, err := parse(s)
			if err != nil {
				return err
			}
			if n < int64(least) || n > int64(most) {
				return fmt.Errorf("argument must be between %d and %d inclusive", least, most)
			}
			*at(v) = T(n)
			return nil
		},
		get: func(v *Values) string { return strconv.FormatInt(int64(*at(v)), 10) },
	}
}

func integer(at func(*Values) *int, least, most int) field {
	return number(at, least, most, parseInteger)
}

func fraction(at func(*Values) *float64) field {
	return field{
		placeholder: "FRACTION",
		bounds:      "above 0 and below 1",
		set: func(v *Values, s string) error {
			f, ok := resp.ParseFloat([]byte(s))
			if !ok || f <= 0 || f >= 1 {
				return errors.New("argument must be a number above 0 and below 1")
			}
			*at(v) = f
			return nil
		},
		get: func(v *Values) string { return string(resp.AppendFloat(nil, *at(v))) },
	}
}

func memory[T int | int64](at func(*Values) *T, least, most T) field {
	f := number(at, least, most, ParseMemory)
	f.placeholder, f.unit = "SIZE", "bytes"
	return f
}

// describeBounds leaves out a bound that is only the end of an integer type.
func describeBounds(least, most int64) string {
	switch {
	case least == math.MinInt32:
		return ""
	case most == math.MaxInt32 || most == math.MaxInt64:
		return fmt.Sprintf("%d or more", least)
	}
	return fmt.Sprintf("%d to %d", least, most)
}

func parseInteger(s string) (int64, error) {
	n, ok := resp.ParseInt([]byte(s))
	if !ok {
		return 0, errors.New("argument couldn't be parsed into an integer")
	}
	return n, nil
}

// Redis's units: with a b they are powers of 1024, without it powers of 1000.
var memoryUnits = map[string]int64{
	"": 1, "b": 1, "k": 1e3, "kb": 1 << 10, "m": 1e6, "mb": 1 << 20, "g": 1e9, "gb": 1 << 30,
}

// ParseMemory reads a size such as 4096, 100mb or 1GB.
func ParseMemory(s string) (int64, error) {
	unit := strings.TrimLeft(s, "0123456789")
	n, err := strconv.ParseInt(s[:len(s)-len(unit)], 10, 64)
	scale := memoryUnits[strings.ToLower(unit)]
	if err != nil || scale == 0 || n > math.MaxInt64/scale {
		return 0, errors.New("argument must be a memory value")
	}
	return n * scale, nil
}
