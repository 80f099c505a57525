package streams

import "github.com/mayfly/mayfly/fsm/internal/engine"

// knowsNewerOptions is false at level 1, where the trimming modes, IDMP, IDMPAUTO and CLAIM are words
// like any other. There, too, the highest count of deliveries wraps round: see member.oneMore.
func knowsNewerOptions(c *engine.Call) bool { return !c.AtLevelOne() }

func findStreamsAtLevelOne(args [][]byte) []int { return findStreamsPast(args, false) }
