package mirror

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// targetPatience is how long the target may take over one step.
	targetPatience = 30 * time.Second
	// clientPrefix starts the name of a mirror's connection to Redis.
	clientPrefix = "mayfly-mirror-"
)

var errTakenOver = finalf("another mirror has taken the target over")

// target is the server being kept equal. This file reaches it, and step.go writes to it.
type target struct {
	nodes   []*redis.Options
	current int
	// link is nil between a failure and the next dial.
	link *link
	// heard is when it last answered.
	heard time.Time

	// identity changes if the server may have lost writes: it is a cluster's ID, or a Redis's run_id.
	identity  string
	mayfly    bool
	databases int
	// before72 marks a Redis that does not know when a stream's consumer was active.
	before72 bool

	// sourceID is the ID of the mirrored cluster, and run identifies this run of the mirror.
	sourceID, run string
	// claimed is the identity of the server that this run last claimed.
	claimed string
	// token and steps are those of the IMPORT through which a Mayfly is written to.
	token string
	steps int

	step step
}

func (t *target) addr() string { return t.nodes[t.current].Addr }

func (t *target) close() {
	if t.link != nil {
		t.link.close()
		t.link = nil
	}
}

// failed gives up on the connection, and returns the error as the mirror reports it.
func (t *target) failed(err error) error {
	err = fmt.Errorf("target %s: %w", t.addr(), err)
	t.close()
	t.current = (t.current + 1) % len(t.nodes)
	return err
}

// dial tries each address once, and changes nothing.
func (t *target) dial() error {
	var failures []error
	for i := 0; t.link == nil && i < len(t.nodes); i++ {
		if err := t.inspect(); err != nil {
			failures = append(failures, t.failed(err))
		}
	}
	if t.link == nil {
		return errors.Join(failures...)
	}
	return nil
}

func (t *target) inspect() (err error) {
	t.link, err = dial(t.nodes[t.current])
	if err != nil {
		return err
	}
	info, err := t.link.info()
	if err != nil {
		return err
	}
	var major, minor int
	_, _ = fmt.Sscanf(info["redis_version"], "%d.%d", &major, &minor) // without one it counts as too old
	t.mayfly, t.before72, t.identity = info["mayfly_version"] != "", major == 7 && minor < 2, info["run_id"]
	if t.mayfly {
		t.identity = info["raft_cluster_id"]
	}
	switch {
	case t.identity == t.sourceID:
		return finalf("it is a node of the cluster that is to be mirrored")
	case major < 7:
		return finalf("a mirror needs Redis 7.0 or later, and it has version %q", info["redis_version"])
	case info["cluster_enabled"] == "1" || info["redis_mode"] == "sentinel":
		return finalf("a mirror cannot write to a Redis Cluster or to a Sentinel")
	case info["sharded"] == "1":
		return finalf("a mirror cannot write to a Mayfly that has several shards: give it a target of one, " +
			"and add the shards after the cut-over")
	case info["role"] != "master":
		return errors.New("it is a replica")
	case t.identity == "" || info["loading"] == "1":
		return errors.New("it is still starting")
	}
	t.link.patience = targetPatience
	// Inside MULTI a SELECT that fails would leave the commands after it in the wrong database.
	t.databases, err = t.link.countDatabases()
	return err
}

// requireEmpty keeps a mistaken address from costing anyone their data.
func (t *target) requireEmpty() error {
	libraries, err := t.link.call("function", "list")
	held := int64(len(libraries.items))
	for db := 0; db < t.databases && err == nil; db++ {
		var size reply
		err = t.link.use(db)
		if err == nil {
			size, err = t.link.call("dbsize")
		}
		held += size.number()
	}
	if err == nil && held > 0 {
		err = errors.New("it has keys or functions, and a mirror makes it an exact copy of the cluster: " +
			"pass --replace to overwrite and delete them")
	}
	if err != nil {
		return t.failed(err)
	}
	return nil
}

// claim shuts out every earlier connection of a mirror. One of them may hold a step that has not
// run yet, which would otherwise put old values over newer ones.
func (t *target) claim() error {
	claim := t.claimRedis
	if t.mayfly {
		claim = t.claimMayfly
	}
	if err := claim(); err != nil {
		return t.failed(err)
	}
	t.claimed = t.identity
	return nil
}

func (t *target) claimRedis() error {
	clients, err := t.link.call("client", "list", "type", "normal")
	if err != nil {
		return err
	}
	for line := range strings.Lines(string(clients.text)) {
		_, name, isMirror := strings.Cut(line, " name="+clientPrefix)
		if !isMirror {
			continue
		}
		if t.claimed != "" && !strings.HasPrefix(name, t.run) {
			return errTakenOver
		}
		id := strings.TrimPrefix(strings.Fields(line)[0], "id=")
		if _, err := t.link.call("client", "kill", "id", id); err != nil {
			return err
		}
	}
	_, err = t.link.call("client", "setname", clientPrefix+t.run)
	return err
}

func (t *target) importName() string { return "mirror of " + t.sourceID }

// claimMayfly begins an import with a new token. The import's position names the run that wrote last.
func (t *target) claimMayfly() error {
	t.token, t.steps = rand.Text(), 0
	position, err := t.link.call("import", "begin", t.importName(), t.token)
	if err != nil {
		return err
	}
	if t.claimed != t.identity {
		if err := t.stopFeeds(); err != nil {
			return err
		}
	} else if writer := string(position.text); writer == "" {
		return errors.Join(errTakenOver, t.release()) // and it has cut over
	} else if writer != t.run && writer != "failed" {
		return errTakenOver
	}
	return t.applyToMayfly()
}

// stopFeeds keeps the target's feeds from adding records of their own to streams that are mirrored.
func (t *target) stopFeeds() error {
	for db := range t.databases {
		if err := t.link.use(db); err != nil {
			return err
		}
		for _, command := range []string{"expire.feed", "feed"} {
			feeds, err := t.link.call(command, "list")
			for _, feed := range feeds.items {
				if err == nil && len(feed.items) > 1 {
					_, err = t.link.call(command, "del", string(feed.items[1].text))
				}
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// release ends a claim.
func (t *target) release() (err error) {
	if t.mayfly {
		_, err = t.link.call("import", "end", t.importName(), t.token)
	}
	return err
}

// requireDatabase fails for a database that the target does not have.
func (t *target) requireDatabase(db int) error {
	if db < t.databases {
		return nil
	}
	return finalf("database %d is in use, and the target has only %d: raise its setting databases",
		db, t.databases)
}
