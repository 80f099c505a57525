package command

import (
	"slices"
	"strings"
)

// A command's flags, ACL categories and tips are its labels. Most follow from its row. Those that do
// not are here, so that clients and ACL rules meet exactly Redis's: + adds one, and - takes one away.
var relabelled = []struct{ changes, names string }{
	{"+@list +@set +@sortedset -@keyspace", "sort sort_ro"},
	{"+movablekeys", "sort_ro"},
	{"-@keyspace", "memory memory|help memory|usage object"},
	{"-@connection -@pubsub -pubsub -@scripting -@stream", "client pubsub pubsub|help function script xgroup xinfo"},
	{"+@connection", `asking command command|count command|docs command|getkeys command|getkeysandflags command|help
		command|info command|list`},
	{"+admin +noscript +@admin +@dangerous", "debug"},
	{"+write +movablekeys -admin -noscript +@keyspace +@write -@admin", "migrate"},
	{"+readonly +@read", "lolwut"},
	{"-@read", "pfselftest"},
	{"-readonly", `function|dump function|kill function|list function|stats pfselftest script|debug script|exists
		script|kill`},
	{"-admin", "lastsave role"},
	{"+no_multi", "psync"},
	{"+no_mandatory_keys +skip_monitor +stale", "eval eval_ro evalsha evalsha_ro fcall fcall_ro"},
	{"+skip_slowlog", "exec"},
	{"+allow_busy", `auth discard function|kill function|stats hello multi quit replconf reset script|kill shutdown
		unwatch watch`},
	{"+no_async_loading", `bgrewriteaof bgsave module|load module|loadex module|unload psync replicaof save slaveof
		sync`},
	{"+loading +stale", `acl|cat acl|deluser acl|dryrun acl|getuser acl|list acl|setuser acl|users config|set debug
		discard exec monitor multi psubscribe publish replconf spublish ssubscribe subscribe unwatch watch`},
	{"+stale", "script|load"},
	{"-loading", "failover replicaof slaveof"},
	{"-loading -stale", `asking cluster lolwut memory|doctor memory|malloc-stats memory|purge memory|stats migrate
		module|list module|load module|loadex module|unload ping`},

	{"+nondeterministic_output", `client|info client|list dump function|stats hpttl hrandfield hscan httl info lastsave
		latency|doctor latency|graph latency|histogram latency|history latency|latest memory|doctor
		memory|malloc-stats memory|stats migrate object|encoding object|freq object|idletime object|refcount pttl
		randomkey scan slowlog|get slowlog|len spop srandmember sscan time ttl xadd xautoclaim xclaim xinfo|consumers
		xpending xtrim zrandmember zscan`},
	{"+nondeterministic_output_order", `command command|docs command|info command|list function|list hgetall hkeys hvals
		keys module|list sdiff sinter smembers sunion`},
	{"+request_policy:all_nodes +response_policy:all_succeeded", `acl|deluser acl|save acl|setuser client|setinfo
		client|setname config|resetstat config|rewrite config|set script|flush script|load slowlog|reset`},
	{"+request_policy:all_nodes +response_policy:special",
		"latency|doctor latency|graph latency|histogram latency|history latency|latest"},
	{"+request_policy:all_nodes +response_policy:agg_sum", "latency|reset slowlog|len"},
	{"+request_policy:all_nodes", "slowlog|get"},
	{"+request_policy:all_shards +response_policy:all_succeeded",
		"flushall flushdb function|delete function|flush function|load function|restore memory|purge ping"},
	{"+request_policy:all_shards +response_policy:special",
		"function|stats info memory|doctor memory|malloc-stats memory|stats randomkey"},
	{"+request_policy:all_shards +response_policy:one_succeeded", "function|kill script|kill"},
	{"+request_policy:all_shards +response_policy:agg_logical_and", "script|exists"},
	{"+request_policy:all_shards +response_policy:agg_min", "wait waitaof"},
	{"+request_policy:all_shards +response_policy:agg_sum", "dbsize"},
	{"+request_policy:all_shards", "keys"},
	{"+request_policy:multi_shard +response_policy:agg_sum", "del exists touch unlink"},
	{"+request_policy:multi_shard +response_policy:all_succeeded", "mset"},
	{"+request_policy:multi_shard", "mget"},
	{"+request_policy:special +response_policy:special", "scan"},
}

var changesByName = func() map[string][]string {
	byName := map[string][]string{}
	for _, r := range relabelled {
		for name := range strings.FieldsSeq(r.names) {
			byName[name] = append(byName[name], strings.Fields(r.changes)...)
		}
	}
	return byName
}()

// These are in the order in which Redis lists them.
var (
	allFlags = strings.Fields(`write readonly denyoom admin pubsub noscript blocking loading stale skip_monitor
		skip_slowlog fast no_auth no_mandatory_keys no_async_loading no_multi movablekeys allow_busy`)
	allCategories = strings.Fields(`keyspace read write set sortedset list hash string bitmap hyperloglog geo stream
		pubsub admin fast slow blocking dangerous connection transaction scripting json bloom`)
)

// choose returns those of all the labels that the command has, given those that follow from its row.
func (s *Spec) choose(all []string, prefix string, derived func(label string) bool) []string {
	var chosen []string
	changes := changesByName[s.Name]
	for _, label := range all {
		added, removed := slices.Contains(changes, "+"+prefix+label), slices.Contains(changes, "-"+prefix+label)
		if added || (derived(label) && !removed) {
			chosen = append(chosen, label)
		}
	}
	return chosen
}

// Categories lists the command's ACL categories, without the @.
func (s *Spec) Categories() []string {
	derived := s.derivedCategories()
	return s.choose(allCategories, "@", func(label string) bool { return slices.Contains(derived, label) })
}

// FlagNames lists the flags that COMMAND gives. An early command runs before the node has its data.
func (s *Spec) FlagNames(early bool) []string {
	derived := map[string]bool{
		"write": s.Is(Write), "readonly": s.Is(Read), "denyoom": s.Is(Grows), "admin": s.Is(Admin),
		"pubsub": s.Group == PubSub, "noscript": s.Is(NoScript), "blocking": s.Is(Blocking), "loading": early,
		"stale": early, "fast": s.Is(Fast), "no_auth": s.Is(NoAuth), "no_multi": s.Is(NoMulti),
		"movablekeys": s.Keys.Find != nil,
	}
	return s.choose(allFlags, "", func(label string) bool { return derived[label] })
}

// Tips lists the command's hints for cluster clients and proxies.
func (s *Spec) Tips() []string {
	var tips []string
	for _, change := range changesByName[s.Name] {
		if strings.HasPrefix(change, "+nondeterministic") || strings.Contains(change, "_policy:") {
			tips = append(tips, change[1:])
		}
	}
	return tips
}
