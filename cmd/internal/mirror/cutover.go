package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/mayfly/mayfly/cmd/internal/verify"
)

// lastChance is how long a cut-over waits for a side that it cannot reach.
const lastChance = 5 * time.Second

var errWritten = errors.New("clients are still writing to the cluster")

// cutOver leaves the target equal to the cluster and ready for clients, or says why it is not.
func (m *mirror) cutOver() (string, error) {
	m.report("cutting over once caught up; interrupt again to stop here and resume later")
	err := m.catchUp()
	if s := m.status.Load(); errors.As(err, new(sourceError)) && !s.sweeping {
		err = fmt.Errorf("cut over without the cluster, so nothing is verified, "+
			"and its writes after %s may be missing: %w", s.at.UTC().Format("2006-01-02 15:04:05.000 UTC"), err)
		return "", errors.Join(err, m.handOver())
	}
	summary := "not verified"
	m.written = false
	if err == nil && !m.SkipVerify {
		summary, err = m.verify()
	}
	if err == nil {
		err = m.catchUpUnwritten()
	}
	if err == nil {
		err = m.handOver()
	}
	if err != nil {
		return "", fmt.Errorf("not cut over: %w; run the mirror again, and it resumes", err)
	}
	for _, l := range m.lanes {
		l.keepers.end()
	}
	if m.SkipModules {
		summary += "; JSON documents and Bloom filters are left out"
	}
	return summary, nil
}

// catchUp runs rounds until the target has all that the cluster has acknowledged by now.
func (m *mirror) catchUp() error {
	goal := time.Now()
	for failingSince := goal; ; {
		err := m.turn()
		switch s := m.status.Load(); {
		case err == nil && !s.sweeping && !s.at.Before(goal):
			return nil
		case err == nil:
			failingSince = time.Now()
		case errors.As(err, new(finalError)) || time.Since(failingSince) > lastChance:
			return err
		}
	}
}

func (m *mirror) catchUpUnwritten() error {
	err := m.catchUp()
	if err == nil && m.written {
		return errWritten
	}
	return err
}

// verify compares every key. One that differs is copied again, since only the target can be wrong.
func (m *mirror) verify() (string, error) {
	m.verifying.Store(true)
	source := m.main().source
	result, err := verify.Compare(context.Background(), verify.Options{
		Sides: [2]verify.Side{
			{Name: "the cluster", Server: source.nodes[source.current]},
			{Name: "the target", Server: m.Targets[m.target.current]},
		},
		SkipModules: m.SkipModules,
		Report:      m.report,
		Meanwhile:   m.catchUpUnwritten,
		Mend: func(keys []verify.Key) error {
			for _, k := range keys {
				m.want(keyOf(k.DB, []byte(k.Name)))
			}
			m.needsDefinitions = true
			return m.catchUpUnwritten()
		},
		// Expiries go on adding to a feed's stream, which Mend has just copied whole.
		Restless: func(k verify.Key) bool {
			return slices.ContainsFunc(m.feeds, func(f frame) bool { return f.key() == keyOf(k.DB, []byte(k.Name)) })
		},
	})
	if err != nil {
		return "", err
	}
	return result.String(), result.Err()
}

// handOver starts the cluster's feeds on a Mayfly. Until now they would have recorded each change twice.
func (m *mirror) handOver() error {
	t := m.target
	if !t.mayfly {
		if len(m.feeds) > 0 {
			m.report("left behind: %s, since Redis has none; the streams are copied",
				counted(int64(len(m.feeds)), "feed"))
		}
		return nil
	}
	if err := m.reachTarget(); err != nil {
		return err
	}
	for _, f := range m.feeds {
		command := "expire.feed"
		if len(f.args) > 2 && string(f.args[2].text) == "events" {
			command = "feed"
		}
		t.add(f.db(), command, append([][]byte{[]byte("add")}, texts(f.args[1:])...)...)
	}
	if err := t.commit(); err != nil {
		return err
	}
	return t.release()
}
