// Package geo holds the geospatial commands. They keep places in an ordinary
// sorted set, under the scores that Redis would give them.
package geo

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
)

const (
	read   = command.Read
	stores = command.Write | command.Grows
)

var (
	firstKey   = command.FirstKey
	radiusKeys = command.Keys{First: 1, Last: 1, Step: 1, Find: findTarget}
)

// Family declares the commands.
var Family = &engine.Family{Group: command.Geo, Commands: []engine.Command{
	{Name: "geoadd", Arity: -5, Flags: stores, Keys: firstKey, Run: geoadd,
		Summary: "Stores members at longitudes and latitudes."},
	{Name: "geopos", Arity: -2, Flags: read, Keys: firstKey, Run: geopos,
		Summary: "Reads the longitudes and latitudes of members."},
	{Name: "geohash", Arity: -2, Flags: read, Keys: firstKey, Run: geohash,
		Summary: "Reads the positions of members as geohash strings."},
	{Name: "geodist", Arity: -4, Flags: read, Keys: firstKey, Run: geodist,
		Summary: "Measures the distance between two members."},

	{Name: "geosearch", Arity: -7, Flags: read, Keys: firstKey, Run: search(byOptions),
		Summary: "Finds the members inside a circle or a box."},
	{Name: "geosearchstore", Arity: -8, Flags: stores, Keys: command.TwoKeys, Run: search(byOptions),
		Summary: "Stores the members inside a circle or a box under another key."},
	{Name: "georadius", Arity: -6, Flags: stores, Keys: radiusKeys, Run: search(aroundPoint),
		Summary: "Finds the members near a position, and optionally stores them."},
	{Name: "georadius_ro", Arity: -6, Flags: read, Keys: firstKey, Run: search(aroundPoint),
		Summary: "Finds the members near a position."},
	{Name: "georadiusbymember", Arity: -5, Flags: stores, Keys: radiusKeys, Run: search(aroundMember),
		Summary: "Finds the members near a member, and optionally stores them."},
	{Name: "georadiusbymember_ro", Arity: -5, Flags: read, Keys: firstKey, Run: search(aroundMember),
		Summary: "Finds the members near a member."},
}}
