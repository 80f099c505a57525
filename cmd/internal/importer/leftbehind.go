package importer

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/fsm/setting"
)

// reportLeftBehind names the source's users and settings that the cluster lacks. Redis sends
// neither to a replica, and to copy them unasked could lock the cluster's own users out.
func (f *follower) reportLeftBehind() {
	if f.keysOnly {
		return
	}
	t := f.target
	source, cluster := f.monitor.Load(), t.main().client()
	for _, kind := range []struct {
		name    string
		compare func(ctx context.Context, source, cluster *redis.Client) ([]string, error)
	}{{"users", usersLeft}, {"settings", settingsLeft}} {
		left, err := kind.compare(t.ctx, source, cluster)
		if err != nil {
			t.report("left behind: all %s, which could not be compared: %v", kind.name, err)
		}
		for _, line := range left {
			t.report("left behind: %s", line)
		}
	}
}

// users returns each user's rules, less those that only say how a server prints them.
func users(ctx context.Context, server *redis.Client) (map[string]string, error) {
	lines, err := server.ACLList(ctx).Result()
	all := map[string]string{}
	for _, line := range lines {
		words := slices.DeleteFunc(strings.Fields(line), func(word string) bool {
			return word == "sanitize-payload" || word == "resetchannels"
		})
		if len(words) >= 2 {
			all[words[1]] = strings.Join(words[2:], " ")
		}
	}
	return all, err
}

func usersLeft(ctx context.Context, source, cluster *redis.Client) (left []string, err error) {
	theirs, err := users(ctx, source)
	if err != nil {
		return nil, fmt.Errorf("the source: %w", err)
	}
	ours, err := users(ctx, cluster)
	if err != nil {
		return nil, fmt.Errorf("the cluster: %w", err)
	}
	for _, name := range slices.Sorted(maps.Keys(theirs)) {
		if rules, found := ours[name]; !found {
			left = append(left, fmt.Sprintf("user %q", name))
		} else if rules != theirs[name] {
			left = append(left, fmt.Sprintf("user %q, whose password or rules are not the same in the cluster", name))
		}
	}
	return left, nil
}

// settingsLeft looks only at the settings that have an effect in Mayfly.
func settingsLeft(ctx context.Context, source, cluster *redis.Client) (left []string, err error) {
	theirs, err := source.ConfigGet(ctx, "*").Result()
	if err != nil {
		return nil, fmt.Errorf("the source: %w", err)
	}
	ours, err := cluster.ConfigGet(ctx, "*").Result()
	if err != nil {
		return nil, fmt.Errorf("the cluster: %w", err)
	}
	for _, s := range setting.All() {
		switch value, found := theirs[s.Name]; {
		case !found || value == ours[s.Name]:
		case s.Secret:
			left = append(left, "setting "+s.Name)
		default:
			left = append(left, fmt.Sprintf("setting %s %q, which is %q in the cluster", s.Name, value, ours[s.Name]))
		}
	}
	return left, nil
}
