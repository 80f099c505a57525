package session

import (
	"context"
	"encoding/json"
	"time"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
)

// Each node knows only its own clients. So a command about clients has two halves: a query,
// which finds or does something on one node, and a handler, which merges the findings into a
// reply. With client-scope cluster the query also runs on the other nodes.

// query runs on any goroutine. caller is nil on a node other than the client's own.
type query func(s *Server, caller *Session, args [][]byte) (finding, error)

// finding is one node's part of a reply. Names are bytes, since JSON would change a string that is not UTF-8.
type finding struct {
	Counts []int    `json:"counts,omitempty"`
	Names  [][]byte `json:"names,omitempty"`
}

// question carries a query to another node.
type question struct {
	Query string   `json:"query"`
	Args  [][]byte `json:"args"`
}

// queries has fixed names, since builds of different ages talk to each other.
var queries = map[string]query{
	"list":          listClients,
	"kill":          killClients,
	"unblock":       unblockClient,
	"pause":         pauseClients,
	"unpause":       unpauseClients,
	"channels":      findTopics(pubsub.Channel),
	"shardchannels": findTopics(pubsub.Shard),
	"patterns":      findTopics(pubsub.Pattern),
	"numsub":        findSubscribers(pubsub.Channel),
	"shardnumsub":   findSubscribers(pubsub.Shard),
	"receivers":     findReceivers,
}

// clusterScope never holds on the cluster port, whose clients ask each node and add the answers up themselves.
func (c *Session) clusterScope() bool {
	s := c.srv
	return s.backend.Settings().ClientScope == setting.ClusterScope && s.options.AskOthers != nil && !c.clusterPort
}

// survey runs a query on every node in scope. This node goes first, and checks the arguments.
// The result has the sums of the counts, and all the names.
func (c *Session) survey(name string, args [][]byte) (finding, error) {
	total, err := queries[name](c.srv, c, args)
	if err == nil && c.clusterScope() {
		c.srv.addOthers(&total, question{name, args})
	}
	return total, err
}

// addOthers leaves out a node that does not answer in time, as it does one that is down.
func (s *Server) addOthers(total *finding, q question) {
	// The server's own context would cut short the commands that a stopping node still answers.
	ctx, cancel := context.WithTimeout(context.Background(), s.RequestTimeout()/2)
	defer cancel()
	msg, _ := json.Marshal(q) // strings and bytes cannot fail
	for _, answer := range s.options.AskOthers(ctx, msg) {
		var f finding
		if json.Unmarshal(answer, &f) != nil || len(f.Counts) != len(total.Counts) {
			continue // its build does not know the query
		}
		total.Names = append(total.Names, f.Names...)
		for i, n := range f.Counts {
			total.Counts[i] += n
		}
	}
}

// AnswerPeer runs the query that another node has sent with Options.AskOthers.
func (s *Server) AnswerPeer(msg []byte) []byte {
	var q question
	if json.Unmarshal(msg, &q) != nil || queries[q.Query] == nil {
		return nil
	}
	f, err := queries[q.Query](s, nil, q.Args)
	if err != nil {
		return nil
	}
	answer, _ := json.Marshal(f) // numbers and bytes cannot fail
	return answer
}

// findReceivers takes pairs of a command, publish or spublish, and a channel.
func findReceivers(s *Server, _ *Session, args [][]byte) (f finding, err error) {
	s.events.PubSub.NextRound()
	for ; len(args) >= 2; args = args[2:] {
		f.Counts = append(f.Counts, s.events.PubSub.Receivers(args[1], resp.Is(args[0], "spublish")))
	}
	return f, nil
}

// countRemoteReceivers asks the other nodes, once for the whole batch, how many of their clients each
// of its messages will reach. Asking afterwards would miss a client that leaves on getting the message.
func (b *batch) countRemoteReceivers() {
	var publishes []*pending
	var args [][]byte
	for i := range b.pending {
		if p := &b.pending[i]; p.row != nil && p.row.Group == command.PubSub && !p.muted {
			publishes = append(publishes, p)
			args = append(args, []byte(p.row.Name), b.ops[i].Args[1])
		}
	}
	if len(publishes) == 0 {
		return
	}
	start, total := time.Now(), finding{Counts: make([]int, len(publishes))}
	b.session.srv.addOthers(&total, question{"receivers", args})
	b.request.Deadline = b.request.Deadline.Add(time.Since(start))
	for i, p := range publishes {
		p.remoteReceivers = total.Counts[i]
	}
}

// addRemoteReceivers rewrites the reply that the op, a PUBLISH, has just been given.
func (b *batch) addRemoteReceivers(op int) {
	start := 0
	if op > 0 {
		start = b.pending[b.done+op-1].end
	}
	from, to := start+len(":"), b.replies.Len()-len("\r\n")
	if b.replies.Discard || from >= to {
		return
	}
	if local, ok := resp.ParseInt(b.replies.Bytes(from, to)); ok {
		b.replies.Truncate(start)
		b.replies.Int(int(local) + b.pending[b.done+op].remoteReceivers)
	}
}
