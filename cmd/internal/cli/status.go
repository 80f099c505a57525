package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/mayfly/mayfly/fsm/shard"
)

func init() {
	register(command{
		name:    "status",
		summary: "show the cluster's members",
		about: `Show the leader and every member, as the node at --addr sees them. That node asks each member
for its state, so this takes a second if one does not answer. It needs no quorum. The members
of any other shards follow, as those report them.`,
		declare: declareStatus,
	})
}

// declareOrder adds the connection's flags. The function that it returns sends
// one subcommand of MAYFLY and returns the reply.
func declareOrder(f *flags) func(ctx context.Context, args ...string) (string, error) {
	connection := declareConnection(f)
	return func(ctx context.Context, args ...string) (string, error) {
		options, err := connection()
		if err != nil {
			return "", err
		}
		logging.Disable()    // go-redis would print the error that it also returns
		options.Protocol = 2 // with RESP3 it would try a command that Mayfly lacks, and count as an error
		client := redis.NewClient(options)
		defer func() { _ = client.Close() }() // the reply is all that matters
		words := []any{"MAYFLY"}
		for _, arg := range args {
			words = append(words, arg)
		}
		reply, err := client.Do(ctx, words...).Text()
		if err != nil {
			return "", fmt.Errorf("%s: %w", options.Addr, err)
		}
		return reply, nil
	}
}

func declareStatus(f *flags) action {
	asJSON := f.group("Flags").Bool("json", false, "print JSON instead of a table")
	send := declareOrder(f)

	return func(ctx context.Context, call invocation) error {
		reply, err := send(ctx, "STATUS")
		if err != nil {
			return err
		}
		var text bytes.Buffer
		if *asJSON {
			err = json.Indent(&text, []byte(reply+"\n"), "", "  ")
		} else {
			err = statusTable(&text, reply)
		}
		if err != nil {
			return fmt.Errorf("read the node's status: %w", err)
		}
		return call.print(text.String())
	}
}

type memberStatus struct {
	Name, ID, Role, State, Version, Digest string
	ClientAddr                             string `json:"client_addr"`
	PeerAddr                               string `json:"peer_addr"`
	Applied                                uint64 `json:"applied_index"`
	SkewMs                                 int64  `json:"clock_skew_ms"`
}

func statusTable(to *bytes.Buffer, reply string) error {
	var s struct {
		Cluster, Leader string
		Term            uint64
		Members         []memberStatus
		Import          *importStatus
		Shard           string
		Shards          []shard.Summary
	}
	if err := json.Unmarshal([]byte(reply), &s); err != nil {
		return err
	}
	if s.Cluster == "" {
		to.WriteString("This node is not in a cluster yet.\n")
		return nil
	}
	if len(s.Shards) > 0 {
		fmt.Fprintf(to, "Shard %s: ", cell(s.Shard))
	}
	fmt.Fprintf(to, "Cluster %s, term %d, leader %s\n\n", s.Cluster, s.Term, cell(cmp.Or(s.Leader, "none")))
	to.WriteString(s.Import.describe())
	slices.SortFunc(s.Members, func(a, b memberStatus) int { return strings.Compare(a.Name, b.Name) })
	rows := "NAME\tID\tROLE\tSTATE\tCLIENTS\tPEERS\tVERSION\tAPPLIED\tSKEW\tDIGEST\n"
	for _, m := range s.Members {
		cells := []string{m.Name, m.ID, m.Role, m.State, m.ClientAddr, m.PeerAddr, m.Version, "", "", ""}
		if m.State != "unreachable" {
			copy(cells[7:], []string{strconv.FormatUint(m.Applied, 10), fmt.Sprintf("%+dms", m.SkewMs), m.Digest})
		}
		for i := range cells {
			cells[i] = cell(cells[i])
		}
		rows += strings.Join(cells, "\t") + "\n"
	}
	to.WriteString(aligned(rows))
	for _, other := range s.Shards {
		if other.Name != s.Shard {
			to.WriteString(otherShard(&other))
		}
	}
	return nil
}

// otherShard lists the members of a shard that the node is not in.
func otherShard(s *shard.Summary) string {
	heading := "leader " + cell(s.Leader)
	if !s.Up {
		heading = "down. Its members are as last heard of."
	}
	slices.SortFunc(s.Nodes, func(a, b shard.Node) int { return strings.Compare(a.Name, b.Name) })
	rows := "NAME\tID\tROLE\tSTATE\tCLIENTS\tPEERS\n"
	for _, n := range s.Nodes {
		state := "unreachable"
		if n.Alive {
			state = "alive"
		}
		rows += fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\n",
			cell(n.Name), cell(n.ID), cell(n.Role), state, cell(n.ClientAddr), cell(n.PeerAddr))
	}
	return fmt.Sprintf("\nShard %s: %s\n\n%s", cell(s.Name), heading, aligned(rows))
}

// aligned makes a table of rows whose cells have tabs between them.
func aligned(rows string) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = table.Write([]byte(rows)) // a builder cannot fail
	_ = table.Flush()
	return text.String()
}

// cell escapes what would break a table or drive a terminal.
func cell(text string) string {
	quoted := strconv.Quote(cmp.Or(text, "-"))
	return quoted[1 : len(quoted)-1]
}
