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

// What the simulator counts by itself, having no line of a log to go by.
const (
	keysEvicted         = "keys evicted"
	recoveryInterrupted = "recovery interrupted"
	logMigrated         = "log migrated"
	crashInMigration    = "crash in the log's migration"
)

// mustReach names all the counts that a long run may not leave at zero.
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
