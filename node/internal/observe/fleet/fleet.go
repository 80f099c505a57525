// Package fleet puts a question to every node that the dashboard covers.
//
// All that it knows of those nodes is a [Link]. Questions and answers are JSON, so that builds of different ages
// pass over fields that they do not know. A build that does not know a question answers nothing, and counts as silent.
package fleet

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"
)

// askTimeout is how long a node may take to answer.
const askTimeout = time.Second

// Member is a node.
type Member struct {
	ID, Name string
	// Group names its shard. The nodes of one hold the same keys, and different groups hold different keys.
	Group string
	// Role is leader, voter, read-replica or joining, within the group.
	Role                          string
	Voter                         bool
	ClientAddr, PeerAddr, Version string
}

// Link is the nodes to ask, and how to ask one.
type Link interface {
	// Members includes this node.
	Members() []Member
	// Ask returns what [Fleet.Answer] makes of the question on a member, which may be this node.
	Ask(ctx context.Context, m Member, question []byte) ([]byte, error)
}

// Fleet asks and answers for one node.
type Fleet struct {
	Link
	handlers map[string]func(details []byte) []byte
}

// New returns a fleet that knows no question yet.
func New(link Link) *Fleet { return &Fleet{link, map[string]func([]byte) []byte{}} }

// Answer answers a member's question, which is a name and perhaps a space and details.
func (f *Fleet) Answer(question []byte) []byte {
	name, details, _ := bytes.Cut(question, []byte(" "))
	if handler := f.handlers[string(name)]; handler != nil {
		return handler(details)
	}
	return nil
}

// None is the details of a question that has none.
type None struct{}

// Question is one with details Q and the answer A.
type Question[Q, A any] struct {
	fleet *Fleet
	name  string
}

// Declare adds a question before the node starts. Its name is fixed for good.
func Declare[Q, A any](f *Fleet, name string, answer func(Q) A) Question[Q, A] {
	f.handlers[name] = func(text []byte) []byte {
		var details Q
		if len(text) > 0 && json.Unmarshal(text, &details) != nil {
			return nil
		}
		encoded, _ := json.Marshal(answer(details)) // a failure leaves it empty, which the asker takes for none
		return encoded
	}
	return Question[Q, A]{f, name}
}

// Ask asks one member.
func (q Question[Q, A]) Ask(m Member, details Q) (answer A, err error) {
	question := []byte(q.name)
	if text, _ := json.Marshal(details); string(text) != "{}" { // details are plain data, which cannot fail
		question = append(append(question, ' '), text...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), askTimeout)
	defer cancel()
	text, err := q.fleet.Ask(ctx, m, question)
	if err == nil {
		err = json.Unmarshal(text, &answer)
	}
	if err != nil {
		return answer, fmt.Errorf("%s does not answer: %w", m.Name, err)
	}
	return answer, nil
}

// Answer is what one member has said.
type Answer[A any] struct {
	Member
	Value A
}

// AskAll asks every member at once. It returns the answers, and the names of the silent members, in order of name.
func (q Question[Q, A]) AskAll(details Q) (answers []Answer[A], silent []string) {
	members := q.fleet.Members()
	slices.SortFunc(members, func(a, b Member) int { return cmp.Compare(a.Name, b.Name) })
	values, failures := make([]A, len(members)), make([]error, len(members))
	var asking sync.WaitGroup
	for i, m := range members {
		asking.Go(func() { values[i], failures[i] = q.Ask(m, details) })
	}
	asking.Wait()
	silent = []string{}
	for i, m := range members {
		if failures[i] == nil {
			answers = append(answers, Answer[A]{m, values[i]})
		} else {
			silent = append(silent, m.Name)
		}
	}
	return answers, silent
}

// ByGroup sorts answers by their members' groups.
func ByGroup[A any](answers []Answer[A]) (groups [][]A) {
	var names []string
	for _, a := range answers {
		i := slices.Index(names, a.Group)
		if i < 0 {
			i, names, groups = len(names), append(names, a.Group), append(groups, nil)
		}
		groups[i] = append(groups[i], a.Value)
	}
	return groups
}

// Map returns a part of each answer.
func Map[A, B any](answers []Answer[A], part func(A) B) (parts []Answer[B]) {
	for _, a := range answers {
		parts = append(parts, Answer[B]{a.Member, part(a.Value)})
	}
	return parts
}
