package redisconf

import (
	_ "embed"
	"slices"
	"strings"
)

// names.txt has the directives of Redis 5 to 8.0 and Valkey 8, by name only.
//
//go:embed names.txt
var names string

// Known reports whether Redis or Valkey has a directive of this name.
func Known(name string) bool { return slices.Contains(strings.Fields(names), name) }
