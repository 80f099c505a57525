package importer

import (
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/keyspace"
)

// replacingName is that of every import of a file that replaces, so that one takes over from another.
const replacingName = "restore"

// empty takes the lock, and deletes all that a file can hold: keys, function libraries and feeds. If it
// cannot begin to, and no earlier run has, it gives the lock back.
func (t *target) empty(earlierPosition string) error {
	var feeds []feedName
	err := t.lock()
	if err == nil {
		feeds, err = t.feeds()
	}
	if err == nil {
		t.addToAll(0, []byte("flushall"))
		err = t.commit(positionLoading)
	}
	if err != nil && earlierPosition == "" {
		return errors.Join(fmt.Errorf("delete the cluster's keys: %w", err), t.end())
	} else if err != nil {
		return t.partlyLoaded(err)
	}
	for _, f := range feeds {
		if err := t.changeFeeds(f.db, []byte(f.command), []byte("del"), []byte(f.stream)); err != nil {
			return t.partlyLoaded(err)
		}
	}
	t.addFlush() // the stream of a feed that records flushes has survived the first
	return nil
}

type feedName struct {
	db              int
	command, stream string
}

func (t *target) feeds() (all []feedName, err error) {
	for db := range keyspace.MaxDatabases {
		options := *t.layout.Shards[0].Ways[t.main().current]
		options.DB, options.Protocol = db, 2
		client := redis.NewClient(&options)
		found, err := listFeeds(t, client)
		_ = client.Close() // it has only read
		if err != nil && strings.Contains(err.Error(), "DB index is out of range") {
			break
		} else if err != nil {
			return nil, fmt.Errorf("list the feeds of database %d: %w", db, err)
		}
		all = append(all, found...)
	}
	return all, nil
}

func listFeeds(t *target, client *redis.Client) (found []feedName, err error) {
	for _, command := range []string{"expire.feed", "feed"} {
		feeds, err := client.Do(t.ctx, command, "list").Slice()
		if err != nil && !unavailable(err) {
			return nil, err
		}
		for _, feed := range feeds {
			// The first field is the stream.
			if fields, _ := feed.([]any); len(fields) >= 2 {
				found = append(found, feedName{client.Options().DB, command, fmt.Sprint(fields[1])})
			}
		}
	}
	return found, nil
}
