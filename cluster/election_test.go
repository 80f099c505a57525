package cluster

import "testing"

func TestMajorityElectsThoughOneOfThemHasAStaleConfiguration(t *testing.T) {
	for name, early := range map[string]bool{
		"it has never heard of the others": false, "it knows them as non-voters": true,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			leader, followers := roles(t, startCluster(t, 3))
			stale := followers[0]
			added := []*testNode{newNode(t, "n4", joining(leader)), newNode(t, "n5", joining(leader))}
			if early {
				for _, n := range added {
					n.conf.ReadReplica = true
					n.start().ready().stop()
					n.conf.ReadReplica = false
				}
				stale.read()
			}
			stale.crash()
			for _, n := range added {
				n.start().ready()
			}
			for _, n := range added {
				awaitVoters(t, n, leader, stale, followers[1], added[0], added[1])
			}
			added[0].write("k")
			leader.crash()
			followers[1].crash()

			joining(added...)(&stale.conf)
			stale.start().ready()
			if got := stale.write("k"); got != 2 {
				t.Errorf("the count is %d", got)
			}
		})
	}
}
