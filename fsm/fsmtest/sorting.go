package fsmtest

// Redis leaves some orders open: a set's under a BY with no star, and that of equal texts under BY
// with ALPHA. Without STORE it also compares texts only as far as a zero byte. The rules that are
// compared with it keep clear of those, and their damage stops short of making one.
const (
	sortable    = "(<list>|<set>|<zset>)"
	sortDigits  = "DEL sorted ; RPUSH sorted <sort-digit>... <sort-digit>... ; "
	sortWindow  = " [ASC|DESC] [LIMIT <index> <index>]"
	sortFetches = " [GET <sort-pattern>] [GET <sort-pattern>]"
	// Redis leaves a sorted set in its large form after sorting it, and Mayfly does not change it.
	// Stored anew, it has the same form on both.
	repack = " ; ZRANGESTORE <same> <same> 0 -1"
)

func init() {
	register(family{
		name: "sorting",
		words: map[string]word{
			"sort-digit":   oneOf("1", "2", "3", "1", "2", "3", "4", "-1.5"),
			"sort-pattern": oneOf("#", "string:*", "string:*", "hash:*->f1", "hash:*->f2", "hash:*->", "*", "nothing"),
		},
		rules: []rule{
			{syntax: "SET <string> (<int>|<float>)", weight: 20},
			{syntax: "HSET <hash> (f1|f2) <int>", weight: 20},
			{syntax: "SADD <set> <sort-digit>..."},
			{syntax: "RPUSH <list> <sort-digit>..."},
			{syntax: "ZADD <zset> (<count> <sort-digit>)..."},

			{syntax: "SORT " + sortable + sortWindow + sortFetches + " [STORE <list>]" + repack, weight: 20},
			{syntax: "SORT_RO " + sortable + " BY (string:*|hash:*->f1)" + sortWindow + sortFetches +
				" [[STORE <list>]]" + repack, intact: 3},
			{syntax: "SORT " + sortable + " STORE <list> ALPHA" + sortWindow + sortFetches + repack, intact: 3},
			{syntax: "SORT " + sortable + " STORE <list> BY nothing" + sortWindow + sortFetches + repack, intact: 3},
			{syntax: sortDigits + "SORT sorted [ALPHA|BY <sort-pattern>]" + sortWindow + sortFetches +
				" [STORE sorted]", weight: 30},
			{syntax: "SORT <key> [BY <sort-pattern>] [ALPHA]" + sortWindow + sortFetches + " [STORE <key>]", own: true,
				weight: 30},
		},
	})
}
