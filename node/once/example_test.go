package once_test

import (
	"context"
	"fmt"
	"log"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/node/once"
)

func ExampleNewClient() {
	addr, stop := startNode()
	defer stop()
	// The first node applies the write, and its reply is lost.
	unlucky := startProxy(addr, "incrby", loseReply)
	defer unlucky.Close()

	client := once.NewClient(&redis.Options{Addr: unlucky.Addr()}, addr)
	defer func() { _ = client.Close() }()
	balance, err := client.IncrBy(context.Background(), "balance", 100).Result()
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(balance)
	// Output: 100
}
