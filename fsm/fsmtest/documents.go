package fsmtest

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
)

// jsonText makes a value, now and then one that is long enough to be stored in the large form.
func jsonText(g *Generator, depth int) string {
	switch kind := g.rand.IntN(8); {
	case depth > 0 && kind < 3:
		return jsonObject(g, depth)
	case depth > 0 && kind < 5:
		var elements []string
		for range g.rand.IntN(4) {
			elements = append(elements, jsonText(g, depth-1))
		}
		if g.oneIn(8) {
			elements = append(elements, slices.Repeat([]string{"12345"}, 160+g.rand.IntN(20))...)
		}
		return "[" + strings.Join(elements, ", ") + "]"
	case g.oneIn(30):
		return `"` + g.text(1000+g.rand.IntN(40)) + `"`
	}
	return g.pick("null", "true", "false", "0", "1", "-7", "2.5", "1E2", "1e308", "9223372036854775807", `""`,
		`"ab"`, `"\u00e9\n"`)
}

func jsonObject(g *Generator, depth int) string {
	var members []string
	for range g.rand.IntN(5) {
		members = append(members, `"`+g.text(1)+`":`+jsonText(g, depth-1))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func jsonPath(g *Generator) string {
	path := g.pick("$", "$", "$", "")
	for range g.rand.IntN(3) {
		path += g.pick(".a", ".b", ".c", ".*", "..*", "..a", "[0]", "[-1]", "[0,0,'b']", "[1:]", "[::-2]",
			"[?(@.a)]", "[?@>0||@==$.b]", "[?(@=~'a.')]", "[?length(@)>1]")
	}
	if path == "" {
		return "."
	}
	return path
}

func jsonPayload(g *Generator) string {
	text := []byte(jsonText(g, 2))
	elements := slices.Values([]rdb.Element{{Data: text}})
	return string(rdb.AppendPayload(nil, &rdb.Value{Type: keyspace.JSON, Len: len(text), Elements: elements}))
}

func init() {
	rules := []rule{
		{syntax: "JSON.SET <ReJSON-RL> $ <json-object>", weight: 40},
		{syntax: "JSON.SET <ReJSON-RL> <json-path> <json-value> [NX|XX]", weight: 30},
		{syntax: "JSON.MSET (<ReJSON-RL> <json-path> <json-value>)..."},
		{syntax: "JSON.MERGE <ReJSON-RL> <json-path> (<json-value>|<json-object>)", weight: 20},
		{syntax: "JSON.DEL <ReJSON-RL> <json-path>"},
		{syntax: "JSON.FORGET <ReJSON-RL> [<json-path>]", weight: 3},
		{syntax: "JSON.CLEAR <ReJSON-RL> [<json-path>]", weight: 5},
		{syntax: "JSON.GET <ReJSON-RL> [INDENT <value>] [NEWLINE <value>] [SPACE <value>] [<json-path>...]"},
		{syntax: "JSON.MGET <ReJSON-RL>... <json-path>"},
		{syntax: "JSON.DEBUG MEMORY <ReJSON-RL> [<json-path>]"},
		{syntax: "JSON.ARRINDEX <ReJSON-RL> <json-path> <json-value> [<index> [<index>]]"},
		{syntax: "JSON.TOGGLE <ReJSON-RL> <json-path>"},
		{syntax: `JSON.STRAPPEND <ReJSON-RL> [<json-path>] ("ab"|<json-value>)`},
		{syntax: "JSON.ARRAPPEND <ReJSON-RL> <json-path> <json-value>..."},
		{syntax: "JSON.ARRINSERT <ReJSON-RL> <json-path> (0|<index>) <json-value>..."},
		{syntax: "JSON.ARRPOP <ReJSON-RL> [<json-path> [<index>]]"},
		{syntax: "JSON.ARRTRIM <ReJSON-RL> <json-path> <index> <index>"},
		{syntax: "RESTORE <ReJSON-RL> 0 <json-payload> REPLACE", weight: 5},
	}
	for name := range strings.FieldsSeq("RESP TYPE OBJKEYS OBJLEN ARRLEN STRLEN") {
		rules = append(rules, rule{syntax: "JSON." + name + " <ReJSON-RL> [<json-path>]", weight: 4})
	}
	for name := range strings.FieldsSeq("NUMINCRBY NUMMULTBY NUMPOWBY") {
		rules = append(rules, rule{syntax: "JSON." + name + " <ReJSON-RL> <json-path> (2|<int>|<float>)"})
	}
	register(family{
		name: "json", valueType: keyspace.JSON.String(), rules: ownRules(rules),
		words: map[string]word{
			"json-value":  func(g *Generator) string { return jsonText(g, 2) },
			"json-object": func(g *Generator) string { return jsonObject(g, 3) },
			"json-path":   jsonPath, "json-payload": jsonPayload,
		},
	})
}

// ownRules marks the rules of a family that the Redis of the tests lacks.
func ownRules(rules []rule) []rule {
	for i := range rules {
		rules[i].own = true
	}
	return rules
}
