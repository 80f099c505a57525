package simulator

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/faults"
	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// serveWithin is how soon each node of a healthy majority must serve, whatever has gone before.
const serveWithin = 15 * time.Second

// checkMajorityServes heals the first majority of the voters, and puts the others out of their reach.
func (w *world) checkMajorityServes(voters []*machine) error {
	majority := voters[:len(voters)/2+1]
	w.event("only %v are healthy", majority)
	rest := w.others(majority)
	if w.oneIn(2) {
		w.setLinks(majority, rest, cut, cut)
	} else {
		for _, m := range rest {
			m.crash(w.powerCut())
		}
	}
	w.heal(majority)
	began := time.Now()
	for _, m := range majority {
		for err := serves(m); err != nil; err = serves(m) {
			if time.Since(began) > serveWithin {
				return fmt.Errorf("the healthy majority %v does not serve after %v: %w", majority, serveWithin, err)
			}
			time.Sleep(100 * time.Millisecond)
			for _, m := range majority {
				m.revive() // a disk's failure takes a while to stop a node
			}
		}
	}
	w.note("the majority serves after %v", time.Since(began))
	w.timeline.count("a bare majority served")
	w.timeline.served(time.Since(began))
	return nil
}

func serves(m *machine) error {
	// A deletion is a write that a full cache takes too.
	if _, err := faults.Ask(m, "DEL", "probe"); err != nil {
		return err
	}
	_, err := faults.Ask(m, "GET", "probe")
	return err
}

func (w *world) reviveAll() {
	for _, m := range w.current() {
		m.revive()
	}
}

// settle heals everything, and waits until every member has caught up, has its role and serves.
func (w *world) settle() error {
	w.note("all is healed, and must recover")
	w.heal(w.machines)
	err := harness.Poll(func() error {
		time.Sleep(100 * time.Millisecond)
		w.reviveAll()
		for _, m := range w.current() {
			if err := w.checkMembers(m, true); err != nil && w.timeline.failure() == nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return fmt.Errorf("the cluster has not recovered: %w", err)
	}
	w.note("the cluster has recovered")
	w.steady = w.damaged == nil
	return w.timeline.failure()
}

// checkMembers checks that a node sees the members and no others, each in its role, and that this is committed.
func (w *world) checkMembers(asked *machine, allServe bool) error {
	text, err := faults.Ask(asked, "MAYFLY", "STATUS")
	if err != nil {
		return err
	}
	var status struct {
		Members []struct{ Name, Role, State string }
	}
	if err := json.Unmarshal([]byte(text), &status); err != nil {
		return err
	}
	missing := w.membersOf(asked.group)
	right := len(status.Members) == len(missing)
	for _, seen := range status.Members {
		votes := seen.Role == "voter" || seen.Role == "leader"
		missing = slices.DeleteFunc(missing, func(m *machine) bool {
			return m.name == seen.Name && votes != m.readReplica && (seen.State == "serving" || !allServe)
		})
	}
	if !right || len(missing) > 0 {
		return fmt.Errorf("%s sees %+v, and the members are %v", asked, status.Members, w.membersOf(asked.group))
	}
	return serves(asked)
}

// converge checks that all members of a shard reach the same state.
func (w *world) converge() error {
	return harness.Poll(func() error {
		w.reviveAll()
		for _, g := range w.groups {
			holders, err := digests(w.membersOf(g))
			if err != nil {
				return err
			}
			if len(holders) != 1 {
				return fmt.Errorf("the digests do not agree: %v", holders)
			}
		}
		return nil
	})
}

// digests returns the machines by the digest of their keys.
func digests(machines []*machine) (map[string][]*machine, error) {
	holders := map[string][]*machine{}
	for _, m := range machines {
		digest, err := faults.Ask(m, "DEBUG", "DIGEST")
		if err != nil {
			return nil, err
		}
		holders[digest] = append(holders[digest], m)
	}
	return holders, nil
}
