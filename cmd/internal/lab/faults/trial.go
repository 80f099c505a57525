package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

const (
	episodesPerRound = 4
	// leastRound gives the clients time for their work when the faults are brief.
	leastRound = 6 * time.Second
	// meanPause between a client's requests lets many trials share a core.
	meanPause = 100 * time.Millisecond
)

// A trial is one seed's cluster, from its start to its verdict.
//
// It runs in rounds. In each, clients work on fresh keys through several
// faults; then the cluster must recover, the history is checked, and the keys
// are deleted. An ordinary trial has one round, and a soak as many as fit.
type trial struct {
	options
	seed uint64
	bed  *testbed
	// spared, in a soak, is the node whose process runs throughout.
	spared *node

	journal strings.Builder // what was done to the cluster, and when
	history []op            // of the latest round
	tally   tally
	samples []sample
}

// generator returns the random numbers of one part of the trial.
func (t *trial) generator(round, part int) *rand.Rand {
	return rand.New(rand.NewPCG(t.seed, uint64(round)<<16|uint64(part)))
}

func (t *trial) note(format string, args ...any) {
	line := time.Now().Format(clockFormat) + " " + fmt.Sprintf(format, args...)
	t.journal.WriteString(line + "\n")
	if t.verbose {
		t.print("seed %d: %s", t.seed, line)
	}
}

// run returns nil if the trial passed. Otherwise the error says where its evidence is.
func (t *trial) run(ctx context.Context) (err error) {
	t.tally = tally{}
	lab, err := harness.New(t.binary)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, lab.Close()) }()
	size := pick(t.generator(0, 0), minNodes, minNodes, minNodes, maxNodes)
	t.bed, err = newTestbed(lab, size, t.options)
	if err != nil {
		return err
	}
	defer t.bed.net.close()

	err = t.runRounds(ctx)
	for _, n := range t.bed.nodes {
		n.Kill()
		log := n.Output()
		t.tally.addLog(log)
		err = errors.Join(err, CheckLog(log))
	}
	if t.bed.net.blind.Load() {
		err = errors.Join(err, fmt.Errorf("%w: a peer connection did not name its sender", errInconclusive))
	}
	if err != nil && ctx.Err() == nil {
		err = errors.Join(err, t.keepEvidence(err))
	}
	return err
}

func (t *trial) runRounds(ctx context.Context) error {
	if err := errors.Join(each(t.bed.current(), (*node).Start), t.bed.settle()); err != nil {
		return err
	}
	if t.soak == 0 {
		return t.round(ctx, 1)
	}
	t.spared = t.bed.nodes[0]
	for round, start := 1, time.Now(); time.Since(start) < t.soak; round++ {
		if err := t.round(ctx, round); err != nil {
			return fmt.Errorf("round %d: %w", round, err)
		}
		s, err := measure(t.spared)
		if err != nil {
			return err
		}
		t.samples = append(t.samples, s)
		t.print("round %d ok at %v: memory %s, disk %s",
			round, time.Since(start).Round(time.Second), size(s.memory), size(s.disk))
	}
	return checkFlat(t.samples)
}

func (t *trial) round(ctx context.Context, round int) error {
	t.note("round %d", round)
	clients := &Round{
		Members: t.bed.reachable, Prefix: fmt.Sprintf("r%d:", round),
		Generator: func(client int) *rand.Rand { return t.generator(round, episodesPerRound+1+client) },
		Rest: func(_ context.Context, rng *rand.Rand) {
			time.Sleep(time.Duration(rng.Int64N(int64(2 * meanPause))))
		},
	}
	if err := clients.Prepare(); err != nil {
		return err
	}
	// Nodes that read locally must have what was prepared.
	if err := t.bed.cluster().WaitConverged(); err != nil {
		return err
	}

	err := clients.Work(func() error { return t.torment(ctx, round) })
	if err == nil {
		err = clients.Finish()
	}
	clients.Close()
	t.history = clients.history()
	t.tally.addHistory(t.history)
	if err != nil {
		return err
	}
	if err := clients.Judge(); err != nil {
		return err
	}
	if err := t.bed.cluster().WaitConverged(); err != nil {
		return violation("the digests do not agree: %v", err)
	}
	t.tally["rounds"]++
	return t.deleteKeys()
}

// torment inflicts a round's faults and waits for the cluster to recover.
func (t *trial) torment(ctx context.Context, round int) error {
	least := time.After(leastRound)
	plan := t.generator(round, 0)
	for i := range episodesPerRound {
		time.Sleep(time.Duration(200+plan.IntN(400)) * time.Millisecond)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		f := pick(plan, t.faults...)
		e := &episode{testbed: t.bed, rng: t.generator(round, 1+i), note: t.note}
		if err := e.run(f, t.spared); err != nil {
			return fmt.Errorf("%s: %w", f.name, err)
		}
		t.tally["fault: "+f.name]++
	}
	err := t.bed.settle()
	t.note("the wait for recovery is over")
	<-least
	return err
}

// deleteKeys names each key, since a flush would also free whatever had leaked.
func (t *trial) deleteKeys() error {
	c := &client{round: &Round{Members: t.bed.reachable}}
	defer c.disconnect()
	keys, err := c.insist("KEYS", "*")
	if err == nil && len(keys) > 0 {
		_, err = c.insist(append(command{"DEL"}, keys...)...)
	}
	return err
}

// keepEvidence returns an error that names the folder, or what kept it from being written.
func (t *trial) keepEvidence(verdict error) error {
	if err := os.MkdirAll(t.keep, 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(t.keep, fmt.Sprintf("mayfly-seed-%d-", t.seed))
	if err != nil {
		return err
	}
	var history bytes.Buffer
	for _, o := range t.history {
		if err := json.NewEncoder(&history).Encode(o); err != nil {
			return err
		}
	}
	files := map[string]string{
		"verdict.txt": verdict.Error() + "\n", "faults.log": t.journal.String(), "history.jsonl": history.String(),
	}
	for _, n := range t.bed.nodes {
		files[n.Name+".log"] = n.Output()
	}
	if page := Picture(verdict); page != "" {
		files["porcupine.html"] = page
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return err
		}
	}
	return fmt.Errorf("logs and history are in %s", dir)
}
