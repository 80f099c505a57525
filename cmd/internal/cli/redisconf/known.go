package redisconf

import (
	_ "embed"
	"slices"
	"strings"
)

// names.txt has the directives of Redis 5 to 7 and Valkey 8 that are not among Redis 8.0's settings.
//
//go:embed names.txt
var names string

// Known reports whether this is a directive that only an older Redis or Valkey has, or a hidden one.
func Known(name string) bool { return slices.Contains(strings.Fields(names), name) }
