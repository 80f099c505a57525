package node_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/node"
)

// A program embeds a node, and talks to it with any Redis client.
func ExampleStart() {
	dir, err := os.MkdirTemp("", "mayfly-")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()

	n, err := node.Start(node.Config{
		Dir:    dir,
		Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", PeerListen: "127.0.0.1:0",
		Settings: map[string]string{"maxmemory": "100mb", "maxmemory-policy": "allkeys-lru"},
		Logger:   slog.New(slog.DiscardHandler),
	})
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = n.Close() }()
	ctx := context.Background()
	if err := n.WaitReady(ctx); err != nil {
		log.Fatal(err)
	}

	client := redis.NewClient(&redis.Options{Addr: n.Addr()})
	defer func() { _ = client.Close() }()
	fmt.Println(client.Set(ctx, "greeting", "hello", time.Minute).Val())
	fmt.Println(client.Get(ctx, "greeting").Val())
	// Output:
	// OK
	// hello
}
