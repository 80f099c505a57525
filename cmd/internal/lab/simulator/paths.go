package simulator

import (
	"maps"
	"slices"
)

// rarePaths are what a long run must reach, each with a text by which the timeline shows it.
var rarePaths = map[string]string{
	"election won":                   "election won",
	"leadership handed over":         "handing over leadership",
	"conflicting entries removed":    "clearing log suffix",
	"snapshot taken":                 "snapshot complete up to",
	"snapshot installed":             "Installed remote snapshot",
	"snapshot failed":                "snapshot failed",
	"snapshot overtaken":             "a newer snapshot has overtaken this one",
	"plan for a cluster dropped":     "plan for a cluster dropped",
	"wiped member replaced":          "replaced member removed",
	"member's address or level new":  "member's details updated",
	"member removed by the operator": "member barred",
	"level risen":                    "the cluster has reached a new level",
	"clocks without a majority":      "no majority of the voters' clocks agree",
	"power cut before a sync":        "loses power before sync",
	"power cut before a rename":      "loses power before rename",
	"power cut in a vote":            "loses power before write " + dataDir + "/vote",
	"stopped by a full disk":         "no space left on device",
	"stopped by a hung disk":         "has hung for over",
	"damage found":                   "is damaged",
	"stopped by a failed sync":       "input/output error",
	"files set aside":                "starting as a new, empty member",
	"dead member removed":            "dead member removed",
	"leader seen to hang up":         "the leader has hung up on a majority",
	"start from a slow clock":        "cluster time started from a slow clock",
}

// movePaths are the same for a run of several shards.
var movePaths = map[string]string{
	"move made":                    "moved slots",
	"move interrupted":             "a move was interrupted",
	"move refused by a new leader": "cause=the shard has a new leader",
}

// What the simulator counts by itself, having no line of a log to go by.
const (
	keysEvicted         = "keys evicted"
	recoveryInterrupted = "recovery interrupted"
	logMigrated         = "log migrated"
	crashInMigration    = "crash in the log's migration"
)

// mustReach names all the counts that a long run of one shard may not leave at zero.
func mustReach() []string {
	names := slices.Sorted(maps.Keys(rarePaths))
	names = append(names, keysEvicted, recoveryInterrupted, logMigrated, crashInMigration)
	names = append(names, "writes inside ONCE, resent in doubt", "expiries in feeds")
	for _, f := range allFaults {
		names = append(names, "fault: "+f.name)
	}
	for _, o := range knownOperations() {
		names = append(names, "operation: "+o.name)
	}
	return names
}

// mustReachWithShards is mustReach for several shards.
func mustReachWithShards() []string {
	names := slices.Sorted(maps.Keys(movePaths))
	names = append(names, "snapshot installed", "writes inside ONCE, resent in doubt", "expiries in feeds")
	names = append(names, calmSeed, othersServed, moveWaited, planCancelled, drainedToMain, grownBack)
	for _, f := range faultsOfShards() {
		names = append(names, "fault: "+f.name)
	}
	for _, b := range blows {
		names = append(names, "blow: "+b.name)
	}
	for _, step := range moveSteps {
		for _, role := range roles {
			names = append(names, struck(role, step))
		}
	}
	return names
}
