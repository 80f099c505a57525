package monitoring

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/cmd/internal/lab/harness"
)

// do sends a command whose words have no spaces.
func do(t *testing.T, client *redis.Client, line string) *redis.Cmd {
	var words []any
	for word := range strings.FieldsSeq(line) {
		words = append(words, word)
	}
	return client.Do(t.Context(), words...)
}

// order posts an action, with the given fields and headers, and returns the reply.
func order(t *testing.T, want int, site, fields string, headers ...string) string {
	t.Helper()
	request, err := http.NewRequest(http.MethodPost, site+"/api/v1/actions", strings.NewReader("{"+fields+"}"))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode != want {
		t.Errorf("%s %q: status %d, want %d: %s", fields, headers, response.StatusCode, want, body)
	}
	return string(body)
}

// awaitText waits until a route gives all of the texts, and returns its body.
func awaitText(t *testing.T, url string, texts ...string) (body string) {
	t.Helper()
	check(t, harness.Poll(func() (err error) {
		_, body, err = fetch(url)
		for _, text := range texts {
			if err == nil && !strings.Contains(body, text) {
				return fmt.Errorf("%s lacks %s: %.2000s", url, text, body)
			}
		}
		return err
	}))
	return body
}

const deleteKey = `"action":"delete-key","confirmed":true,"key":`

func TestValuesAndActionsNeedAPasswordOrTheFlag(t *testing.T) {
	t.Parallel()
	lab := harness.ForTest(t, binary)
	closed, err := lab.StartNode("closed")
	check(t, err)
	for _, line := range []string{
		"SET k secret", "ACL SETUSER ann on >pw ~* +@all", "ACL SETUSER any on nopass ~* +@all",
	} {
		check(t, do(t, closed.Client(), line).Err())
	}
	for login, want := range map[string]int{"": 403, "default:x@": 403, "any:x@": 403, "ann:x@": 401, "ann:pw@": 200} {
		site := "http://" + login + closed.HTTPAddr
		for _, path := range []string{"key?name=k", "feeds", "settings"} {
			expect(t, want, site+"/api/v1/"+path)
		}
		order(t, want, site, `"action":"set-ttl","confirmed":true,"key":"k","ttl_seconds":1000`)
	}
	expect(t, 401, "http://"+closed.HTTPAddr+"/login")
	expect(t, 200, "http://ann:pw@"+closed.HTTPAddr+"/login")

	open, err := lab.StartNode("open", "--dashboard-without-login", "--rename-command", "BGSAVE=")
	check(t, err)
	site, client := "http://"+open.HTTPAddr, open.Client()
	check(t, do(t, client, "SET k v").Err())
	order(t, 403, site, deleteKey+`"k"`, "Origin", "http://other.test")
	order(t, 403, site, deleteKey+`"k"`, "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Mode", "navigate")
	order(t, 403, site, deleteKey+`"k"`, "Host", "other.test", "Origin", "http://other.test")
	order(t, 415, site, deleteKey+`"k"`, "Content-Type", "text/plain")
	order(t, 403, site, `"action":"snapshot","confirmed":true,"node":"open"`)
	for _, fields := range []string{
		`"action":"delete-key","key":"k"`, `"action":"delete-key","confirmed":true`,
		`"action":"flush","confirmed":true`,
		deleteKey + `"k\\"`, deleteKey + `"k","db":99`, deleteKey + `"k","dbs":1`, `"action"`,
		`"action":"set-ttl","confirmed":true,"key":"k"`, `"action":"kill-client","confirmed":true,"node":"other"`,
	} {
		order(t, 400, site, fields)
	}
	expect(t, 403, site+"/api/v1/backup")
	expect(t, 200, site+"/api/v1/key?name=k")
	order(t, 200, site, deleteKey+`"k"`)
	order(t, 404, site, deleteKey+`"k"`)

	// A user with no password gains nothing from another's having one.
	check(t, do(t, client, "ACL SETUSER any on nopass ~* +@all").Err())
	check(t, do(t, client, "CONFIG SET requirepass secret").Err())
	expect(t, 403, "http://any:x@"+open.HTTPAddr+"/api/v1/settings", "Host", "other.test")
	if body := expect(t, 200, "http://any:x@"+open.HTTPAddr+"/api/v1/settings"); strings.Contains(body, "secret") {
		t.Errorf("the settings hold the password: %s", body)
	}
}

func TestEveryAnswerObeysTheUsersPermissions(t *testing.T) {
	t.Parallel()
	n, err := harness.ForTest(t, binary).StartNode("n1")
	check(t, err)
	client := n.Client()
	admin, shop := "http://admin:pw@"+n.HTTPAddr, "http://shop:pw@"+n.HTTPAddr
	awaitText(t, "http://"+n.HTTPAddr+"/api/v1/overview", "leads in term")
	for _, line := range []string{
		"MSET shop:1 cart bank:1 money", "CONFIG SET maxmemory 123456789", "ACL SETUSER admin on >pw ~* +@all",
		"ACL SETUSER shop on >pw ~shop:* %R~catalog:* +@read +@keyspace +info", "SET catalog:1 tea",
	} {
		check(t, do(t, client, line).Err())
	}
	for _, path := range []string{"/api/v1/memory", "/api/v1/hot", "/metrics"} {
		awaitText(t, admin+path, "shop:*", "bank:*")
		if body := awaitText(t, shop+path, "shop:*"); strings.Contains(body, "bank") {
			t.Errorf("%s names another's key: %s", path, body)
		}
	}
	awaitText(t, admin+"/api/v1/history", "to 123456789")
	if body := awaitText(t, shop+"/api/v1/history", "maxmemory was changed"); strings.Contains(body, "to 123456789") {
		t.Errorf("the timeline shows a setting: %s", body)
	}
	awaitText(t, shop+"/api/v1/key?name=shop:1", "cart")
	for _, path := range []string{"key?name=bank:1", "key?name=shop:1&db=1", "clients", "acllog", "settings"} {
		expect(t, 403, shop+"/api/v1/"+path)
	}
	for _, fields := range []string{
		`"delete-key","key":"bank:1"`, `"delete-key","key":"catalog:1"`, `"set-ttl","key":"bank:1","ttl_seconds":1`,
		`"set-setting","setting":"hz","value":"20"`, `"kill-client","node":"n1","client_id":1`,
		`"snapshot","node":"n1"`, `"move-leader","node":"n1"`, `"backup"`,
	} {
		order(t, 403, shop, `"confirmed":true,"action":`+fields)
	}
	order(t, 200, shop, deleteKey+`"shop:1"`)
	if left := client.DBSize(t.Context()).Val(); left != 2 {
		t.Errorf("%d keys are left, want 2", left)
	}
	awaitText(t, admin+"/api/v1/acllog", `"user":"shop","reason":"key","object":"bank:1"`, "mayfly-dashboard")
	check(t, n.WaitOutput(`action="dashboard delete-key" user=shop`))
	check(t, n.WaitOutput(`outcome=done details="db=0 key=shop:1"`))

	order(t, 200, admin, `"confirmed":true,"action":"snapshot","node":"n1"`)
	awaitText(t, admin+"/api/v1/history", "admin asked for a snapshot", "n1 has a snapshot")
	var offer struct{ Download string }
	check(t, json.Unmarshal([]byte(order(t, 200, admin, `"confirmed":true,"action":"backup"`)), &offer))
	file := expect(t, 200, admin+"/"+offer.Download)
	if !strings.HasPrefix(file, "REDIS") || !strings.Contains(file, "tea") {
		t.Errorf("the backup is %q", file)
	}
	expect(t, 403, admin+"/"+offer.Download)
}

func TestEachTypeComesWholeInPages(t *testing.T) {
	t.Parallel()
	n, err := harness.ForTest(t, binary).StartNode("n1", "--dashboard-without-login")
	check(t, err)
	const items = 1200
	client, api := n.Client(), "http://"+n.HTTPAddr+"/api/v1/key?"
	pipe, ctx := client.Pipeline(), t.Context()
	pipe.Do(ctx, "JSON.SET", "array", "$", "[]")
	pipe.Do(ctx, "JSON.SET", "object", "$", "{}")
	for i := range items {
		item := fmt.Sprintf("<item %04d>", i)
		pipe.Append(ctx, "string", item+"\xff........")
		pipe.RPush(ctx, "list", item)
		pipe.SAdd(ctx, "set", item)
		pipe.ZAdd(ctx, "zset", redis.Z{Score: float64(i), Member: item})
		pipe.HSet(ctx, "hash", i, item)
		pipe.XAdd(ctx, &redis.XAddArgs{Stream: "stream", Values: []string{"field", item}})
		pipe.Do(ctx, "JSON.ARRAPPEND", "array", "$", `"`+item+`........"`)
		pipe.Do(ctx, "JSON.SET", "object", fmt.Sprintf(`$["a \"b\" <%d>"]`, i), `"`+item+`"`)
	}
	pipe.RPush(ctx, "odd\x00\xff\"", strings.Repeat("x", 3<<20))
	_, err = pipe.Exec(ctx)
	check(t, err)
	for _, key := range []string{"string", "list", "set", "zset", "hash", "stream", "array", "object"} {
		all, pages := "", 0
		for cursor := ""; pages == 0 || cursor != ""; pages++ {
			var view struct {
				Text, Next string
				Tables     []struct{ Rows [][]string }
			}
			check(t, json.Unmarshal([]byte(expect(t, 200, api+"name="+key+"&cursor="+cursor)), &view))
			all, cursor = all+view.Text, view.Next
			for _, table := range view.Tables {
				all += fmt.Sprint(table.Rows)
			}
		}
		for i := range items {
			if seen := strings.Count(all, fmt.Sprintf("<item %04d>", i)); seen != 1 || pages < 2 {
				t.Fatalf("%s: item %d is shown %d times in %d pages", key, i, seen, pages)
			}
		}
		expect(t, 400, api+"name="+key+"&cursor=x")
	}
	awaitText(t, api+"name=array&path="+url.QueryEscape("$[7]"), "item 0007")
	body := expect(t, 200, api+"name="+url.QueryEscape(`odd\x00\xff\"`))
	if len(body) > 2000 || !strings.Contains(body, "(3145728 bytes)") {
		t.Errorf("a long element is shown as %.2000s", body)
	}
	expect(t, 404, api+"name=absent")
}

func TestTheTerminalGivesTheSameAnswers(t *testing.T) {
	t.Parallel()
	lab := harness.ForTest(t, binary)
	c, err := lab.StartCluster(3)
	check(t, err)
	options := c.Nodes[1].Options()
	options.ClientName = "worker"
	client := lab.Client(options)
	check(t, client.Set(t.Context(), "big:\x1b[2J", strings.Repeat("x", 1<<20), 0).Err())
	runs := 0
	for line, wants := range map[string][]string{
		"keys --biggest":         {`big:\x1b[2J`, "1.0 MiB"},
		"keys --biggest --json":  {`"bytes": 10486`},
		"keys --hottest":         {"user:1:visits", "worker (default at 127.0.0.1)", "user:*:visits"},
		"keys --prefixes":        {"in 2 keys. Counted from all keys", "\n  user:*:visits", "100%"},
		"top":                    {"HEALTHY", "n3", "incr", "user:1:visits", "worker"},
		"top --json":             {`"verdict": "healthy"`, `"name": "worker"`, `"name": "user:1:visits"`},
		"keys --hottest --json":  {`"writes_per_s"`},
		"keys --prefixes --json": {`"keys_without_ttl": 1`},
	} {
		check(t, harness.Poll(func() error {
			check(t, client.Incr(t.Context(), "user:1:visits").Err())
			runs++
			run := lab.Mayfly(fmt.Sprint("run", runs), append(strings.Fields(line), "--addr", c.Nodes[0].Addr)...)
			check(t, run.Start())
			err := run.Wait()
			for _, want := range wants {
				if out := run.Output(); err != nil || !strings.Contains(out, want) || strings.Contains(out, "\x1b") {
					return fmt.Errorf("mayfly %s: want %q, got %v:\n%s", line, want, err, out)
				}
			}
			return nil
		}))
	}
}
