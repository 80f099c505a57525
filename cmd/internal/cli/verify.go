package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/mayfly/mayfly/cmd/internal/verify"
)

func init() {
	register(command{
		name:    "verify",
		summary: "compare the cluster with another server, key by key",
		about: `Compare every key of every database, with its value and deadline, and the function libraries.
It changes nothing, names the first keys that differ, and exits 1 if any does. Stop the writes first.`,
		declare: declareVerify,
	})
}

func declareVerify(f *flags) action {
	g := f.group("The other server")
	with := g.String("with", "", "`URL` of a Redis or a Mayfly, in any form that import --from takes")
	otherFlags := declareServer(f, g, "with", "server").allowSentinel(f, g)
	cluster := declareCluster(f)
	return func(ctx context.Context, call invocation) error {
		if *with == "" {
			return usagef("missing --with (see mayfly verify --help)")
		}
		other, err := otherFlags.parse(*with)
		if err != nil {
			return err
		}
		if other.options.DB != 0 {
			return usagef("--with names a database, but all are compared")
		}
		o, err := cluster(call)
		if err != nil {
			return err
		}
		return compare(ctx, call, o.Nodes, other, "the other server")
	}
}

// compare verifies a server against the first of the nodes that answers, and prints the outcome.
func compare(ctx context.Context, call invocation, nodes []*redis.Options, other server, name string) error {
	located, err := other.locate(ctx)
	if err != nil {
		return err
	}
	logging.Disable() // go-redis would print each failure to reach a node
	node := nodes[0]
	for i := 1; i < len(nodes) && !answers(ctx, node); i++ {
		node = nodes[i]
	}
	result, err := verify.Compare(ctx, verify.Options{
		Sides: [2]verify.Side{{Name: name, Server: located}, {Name: "the cluster", Server: node}},
		Report: func(format string, args ...any) {
			_, _ = fmt.Fprintf(call.stderr, format+"\n", args...) // the job matters more than its commentary
		},
	})
	if ctx.Err() != nil {
		return errors.New("interrupted")
	}
	if err == nil {
		err = result.Err()
	}
	if err != nil {
		return err
	}
	return call.print(result.String() + "\n")
}

func answers(ctx context.Context, node *redis.Options) bool {
	options := *node
	client := redis.NewClient(&options)
	defer func() { _ = client.Close() }() // it has only read
	return client.DBSize(ctx).Err() == nil
}
