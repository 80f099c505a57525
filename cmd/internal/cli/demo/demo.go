// Package demo puts a light load on a cluster, like a small web shop's.
package demo

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	tick      = 50 * time.Millisecond
	products  = 2000
	saleEvery = 45 * time.Second
)

// Run sends a few hundred commands a second to the nodes in turn, until ctx
// ends. Every key begins with "demo:" and has a deadline. Errors are passed
// over, since stopping a node is part of trying a cluster out.
func Run(ctx context.Context, addrs []string, password string) {
	connect := func(addr, name string) *redis.Client {
		return redis.NewClient(&redis.Options{
			Addr: addr, Password: password, ClientName: name, MaxRetries: -1, DialerRetries: 1,
		})
	}
	var clients, workers []*redis.Client
	for _, addr := range addrs {
		clients, workers = append(clients, connect(addr, "demo-web")), append(workers, connect(addr, "demo-worker"))
	}
	defer func() {
		for _, client := range append(clients, workers...) {
			_ = client.Close()
		}
	}()
	ticker := time.NewTicker(tick)
	defer ticker.Stop()
	var lastSale time.Time
	for turn := 0; ; turn++ {
		select {
		case <-ctx.Done():
			return
		case now := <-ticker.C:
			pipe := clients[turn%len(clients)].Pipeline()
			if now.Sub(lastSale) > saleEvery {
				lastSale = now
				sale(ctx, pipe, now)
			}
			visits(ctx, pipe, 12+int(5*math.Sin(float64(turn)/120)))
			if turn%4 == 0 {
				order(ctx, workers[turn%len(workers)].Pipeline(), turn/4)
			}
		}
	}
}

func between(least, most time.Duration) time.Duration { return least + rand.N(most-least) }

// sale makes keys that fall due together, which shows in the forecast.
func sale(ctx context.Context, pipe redis.Pipeliner, now time.Time) {
	for i := range 300 {
		pipe.Set(ctx, fmt.Sprintf("demo:offer:%d:%d", now.Unix(), i), "10% off", 40*time.Second)
	}
}

// visits reads pages through the cache and fills those that miss.
func visits(ctx context.Context, pipe redis.Pipeliner, n int) {
	pages := map[string]*redis.StringCmd{}
	for range n {
		key := fmt.Sprintf("demo:page:/product/%d", int(products*math.Pow(rand.Float64(), 6)))
		pages[key] = pipe.Get(ctx, key)
	}
	_, _ = pipe.Exec(ctx)
	for key, page := range pages {
		if page.Err() == redis.Nil {
			pipe.Set(ctx, key, strings.Repeat("<p>…</p>", 20+rand.N(200)), between(10*time.Second, 90*time.Second))
		}
	}
	user := rand.N(5000)
	limit := fmt.Sprint("demo:limit:", user)
	session := fmt.Sprint("demo:session:", user)
	cart := fmt.Sprint("demo:cart:", user)
	pipe.Incr(ctx, limit)
	pipe.PExpire(ctx, limit, between(time.Second, 3*time.Second))
	pipe.HSet(ctx, session, "user", user, "theme", "dark")
	pipe.Expire(ctx, session, between(2*time.Minute, 30*time.Minute)+between(0, 25*time.Minute))
	if user%3 == 0 {
		pipe.SAdd(ctx, cart, rand.N(products))
		pipe.Expire(ctx, cart, between(time.Hour, 12*time.Hour)+between(0, 12*time.Hour))
	}
	_, _ = pipe.Exec(ctx)
}

// order keeps one key of each other type, so that each has something to show.
func order(ctx context.Context, pipe redis.Pipeliner, number int) {
	const (
		orders, ranking, emails = "demo:orders", "demo:bestsellers", "demo:queue:emails"
		seen, settings          = "demo:buyers", "demo:settings"
	)
	user, product := rand.N(5000), int(products*math.Pow(rand.Float64(), 3))
	if number%100 == 0 {
		pipe.Do(ctx, "EVAL", `if redis.call("EXISTS", KEYS[1]) == 0 then
			redis.call("XGROUP", "CREATE", KEYS[1], "billing", "0", "MKSTREAM") end`, 1, orders)
		pipe.Do(ctx, "JSON.SET", settings, "$", `{"currency":"EUR","shipping":{"free_from":50,"zones":["EU","UK"]}}`)
	}
	pipe.XAdd(ctx, &redis.XAddArgs{Stream: orders, MaxLen: 1000, Values: []any{"user", user, "product", product}})
	if number%10 != 0 { // the consumer falls behind a little
		pipe.XReadGroup(ctx, &redis.XReadGroupArgs{
			Group: "billing", Consumer: "worker", Streams: []string{orders, ">"}, Count: 1, Block: -1, NoAck: true,
		})
	}
	pipe.ZIncrBy(ctx, ranking, 1, fmt.Sprint("product ", product))
	pipe.LPush(ctx, emails, fmt.Sprintf(`{"to":%d,"template":"receipt"}`, user))
	pipe.LTrim(ctx, emails, 0, 199)
	pipe.Do(ctx, "BF.ADD", seen, user)
	if number%20 == 0 {
		for _, key := range []string{orders, ranking, emails, seen, settings} {
			pipe.Expire(ctx, key, 20*time.Hour)
		}
	}
	_, _ = pipe.Exec(ctx)
}
