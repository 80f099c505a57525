//go:build integration

package clients

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// No Redis that the tests can install has JSON or Bloom filters. So the clients' own helpers, which read
// each reply by the shape that Redis gives it, stand in for one.

// helper is the command that one of go-redis's helpers returns.
type helper[T any] interface {
	Args() []any
	Result() (T, error)
}

// gives checks a helper's result, written as JSON.
func gives[T any](t *testing.T, cmd helper[T], want string) {
	t.Helper()
	value, err := cmd.Result()
	got, _ := json.Marshal(value)
	if text, isText := any(value).(string); isText {
		got = []byte(text)
	}
	if err != nil || string(got) != want {
		t.Errorf("%v gave %s, %v; want %s", cmd.Args(), got, err, want)
	}
}

func TestGoRedisDocumentsAndFilters(t *testing.T) {
	s := newSite(t)
	for _, protocol := range []int{2, 3} {
		t.Run(fmt.Sprint("RESP", protocol), func(t *testing.T) {
			options := s.own.Options()
			options.Protocol, options.DB = protocol, protocol
			client := s.lab.Client(options)
			useDocuments(t, client)
			useFilters(t, client)
		})
	}
}

func useDocuments(t *testing.T, c *redis.Client) {
	ctx := t.Context()
	gives(t, c.JSONSet(ctx, "d", "$", map[string]any{"a": []int{1, 2}, "n": 1, "s": "x", "t": true}), "OK")
	if err := c.JSONSetMode(ctx, "d", "$.n", 5, "NX").Err(); err != redis.Nil {
		t.Errorf("NX gave %v", err)
	}
	gives(t, c.JSONMSet(ctx, "e", "$", `{"n":7}`, "d", "$.o", "{}"), "OK")
	gives(t, c.JSONMerge(ctx, "d", "$.o", `{"k":1,"gone":null}`), "OK")
	gives(t, c.JSONNumIncrBy(ctx, "d", "$.n", 1.5), "[2.5]")
	gives(t, c.JSONArrAppend(ctx, "d", "$.a", 3, `"four"`), "[4]")
	gives(t, c.JSONArrInsert(ctx, "d", "$.a", 0, 0), "[5]")
	gives(t, c.JSONArrIndex(ctx, "d", "$.a", `"four"`), "[4]")
	gives(t, c.JSONArrPop(ctx, "d", "$.a", -1), `["\"four\""]`)
	gives(t, c.JSONArrTrimWithArgs(ctx, "d", "$.a", &redis.JSONArrTrimArgs{Start: 1}), "[3]")
	gives(t, c.JSONArrLen(ctx, "d", "$.a"), "[3]")
	gives(t, c.JSONStrAppend(ctx, "d", "$.s", `"y"`), "[2]")
	gives(t, c.JSONStrLen(ctx, "d", "$.*"), "[null,null,2,null,null]")
	gives(t, c.JSONToggle(ctx, "d", "$.t"), "[0]")
	gives(t, c.JSONObjKeys(ctx, "d", "$"), `[["a","n","s","t","o"]]`)
	gives(t, c.JSONObjLen(ctx, "d", "$.o"), "[1]")
	gives(t, c.JSONType(ctx, "d", "$.n"), map[int]string{2: `["number"]`, 3: `[["number"]]`}[c.Options().Protocol])
	gives(t, c.JSONMGet(ctx, "$.n", "d", "e", "missing"), `["[2.5]","[7]",null]`)
	gives(t, c.JSONGet(ctx, "d", "$.a[?(@>1)]"), "[2,3]")
	gives(t, c.JSONGetWithArgs(ctx, "e", &redis.JSONGetArgs{Indent: "-", Newline: "/", Space: " "}), `{/-"n": 7/}`)
	gives(t, c.JSONClear(ctx, "d", "$.a"), "1")
	gives(t, c.JSONDel(ctx, "d", "$.s"), "1")
	gives(t, c.JSONForget(ctx, "e", "$"), "1")
	gives(t, c.JSONGet(ctx, "d"), `{"a":[],"n":2.5,"t":false,"o":{"k":1}}`)
}

func useFilters(t *testing.T, c *redis.Client) {
	ctx := t.Context()
	gives(t, c.BFReserveExpansion(ctx, "f", 0.001, 2, 3), "OK")
	gives(t, c.BFAdd(ctx, "f", "a"), "true")
	gives(t, c.BFMAdd(ctx, "f", "a", "b", "c"), "[false,true,true]")
	gives(t, c.BFExists(ctx, "f", "z"), "false")
	gives(t, c.BFCard(ctx, "f"), "3")
	info, err := c.BFInfo(ctx, "f").Result()
	want := redis.BFInfo{Capacity: 8, Size: info.Size, Filters: 2, ItemsInserted: 3, ExpansionRate: 3}
	if err != nil || info != want {
		t.Errorf("BF.INFO gave %+v, %v", info, err)
	}
	if size, err := c.BFInfoSize(ctx, "f").Result(); err != nil || size.Size != info.Size || size.Size == 0 {
		t.Errorf("BF.INFO SIZE gave %+v, %v", size, err)
	}
	gives(t, c.BFInsert(ctx, "g", &redis.BFInsertOptions{Capacity: 9, Error: 0.01, NonScaling: true}, "a"), "[true]")
	must(t, c.BFInfo(ctx, "g").Err())
	for cursor := int64(0); ; {
		chunk, err := c.BFScanDump(ctx, "f", cursor).Result()
		must(t, err)
		if chunk.Iter == 0 {
			break
		}
		gives(t, c.BFLoadChunk(ctx, "copy", chunk.Iter, chunk.Data), "OK")
		cursor = chunk.Iter
	}
	gives(t, c.BFMExists(ctx, "copy", "a", "c", "z"), "[true,true,false]")
}

func TestRedisPyDocumentsAndFilters(t *testing.T) {
	requireClient(t, python, "-c", "import redis.commands.json")
	t.Parallel()
	node, err := harness.ForTest(t, binary).StartNode("node")
	must(t, err)
	if out, err := exec.Command(python, "testdata/documents.py", node.Port()).CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}
