//go:build integration

package charttest

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
	"testing"
)

func (k *kube) generatedLogin() login {
	return login{password: string(k.secret("mayfly-password", "password"))}
}

// installed returns a release with no values, under writes.
func installed(t *testing.T) (*kube, *load) {
	k := newKube(t)
	k.helm("")
	return k, k.startLoad(k.generatedLogin())
}

func (k *kube) expectSetting(name, want string) {
	k.t.Helper()
	c := k.client(k.generatedLogin(), k.throughService("mayfly"))
	eventually(k.t, func() error {
		values, err := c.ConfigGet(k.t.Context(), name).Result()
		if err == nil && values[name] != want {
			err = errors.New(name + " is " + values[name] + ", want " + want)
		}
		return err
	})
}

func TestUpgradeDrainAndLosses(t *testing.T) {
	k, load := installed(t)
	err := k.client(login{}, k.throughService("mayfly")).Get(t.Context(), "k").Err()
	if err == nil || !strings.HasPrefix(err.Error(), "NOAUTH") {
		t.Errorf("with no password, GET gave %v", err)
	}
	k.expectSetting("maxmemory", "429496720") // 40% of 1Gi
	first := k.awaitMembers(3, 0)

	k.helm("{image: {tag: next}, resources: {limits: {memory: 500Mi}}, settings: {maxmemory-policy: volatile-lru}}")
	k.expectSetting("maxmemory-policy", "volatile-lru")
	k.expectSetting("maxmemory", "209715200")
	load.check("a rolling upgrade")

	k.terminate(k.pod(k.awaitMembers(3, 0).leader))
	load.check("a drain of the leader's host")
	k.reconcile()
	load.check("its return with a new IP")

	pods := k.running()
	k.reusedIPs = []netip.Addr{pods[1].ip, pods[2].ip, pods[0].ip}
	k.kill(pods...)
	k.reconcile()
	load.check("a crash of all pods, each of which came back with another's IP")

	// The next pod stops the moment that the new one is ready, and the majority then needs the new one's vote.
	lost := k.awaitMembers(3, 0).leader
	k.kill(k.pod(lost))
	k.deleteClaim("data-" + lost)
	k.reconcile()
	k.kill(slices.DeleteFunc(k.running(), func(p *pod) bool { return p.name == lost })[0])
	load.check("a lost volume, and then a crash of another pod")
	k.reconcile()
	for name, id := range k.awaitMembers(3, 0).ids {
		expect(t, name+" is a new member", id != first.ids[name], name == lost)
	}
	load.check("all of it")
}

func TestScalingThreeToFiveToThree(t *testing.T) {
	k, load := installed(t)
	first := k.pod("mayfly-0")
	k.helm("voters: 5")
	k.awaitMembers(5, 0)
	_, err := first.exec("mayfly", "transfer", "--to", "mayfly-4")
	must(t, err)
	load.check("scaling to 5")

	k.helm("voters: 3")
	expect(t, "voters as soon as the pods have gone", k.members(first).voters, 3)
	k.kill(k.pod("mayfly-2"))
	load.check("scaling to 3, and a crash of one of those")
	k.reconcile()
	k.awaitMembers(3, 0)
	expect(t, "mayfly-0 has run all along", k.pod("mayfly-0"), first)

	k.helm("voters: 5")
	k.awaitMembers(5, 0)
	load.check("scaling to 5 again, on the old volumes")

	// Three of the five stop at once here.
	k.helm("{voters: 3, image: {tag: next}}")
	k.awaitMembers(3, 0)
	load.check("scaling to 3 and upgrading in one step")
}

func TestRemovedNodesWaitAndTheClusterGoesToOneVoterAndBack(t *testing.T) {
	k, load := installed(t)
	for _, name := range []string{"mayfly-2", "mayfly-1"} {
		_, err := k.pod("mayfly-0").exec("mayfly", "remove", name)
		must(t, err)
		removed := k.pod(name)
		eventually(t, func() error {
			_, err := removed.exec("mayfly", "health")
			if err == nil || !strings.Contains(err.Error(), "was removed") || removed.ready.Load() {
				return errors.Join(errors.New(name+" does not say that it was removed"), err)
			}
			return nil
		})
		expect(t, name+" is alive", removed.passes(t.Context(), removed.spec().LivenessProbe), true)
	}
	load.check("two removals")

	k.helm("voters: 1")
	k.awaitMembers(1, 0)
	load.check("scaling to 1")

	k.helm("voters: 3")
	k.awaitMembers(3, 0)
	load.check("scaling to 3, on the volumes of the removed")
}
