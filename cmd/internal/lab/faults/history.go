package faults

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"
)

var (
	// errViolation marks a broken promise, as opposed to a run that proved nothing.
	errViolation    = errors.New("violation")
	errInconclusive = errors.New("inconclusive")
)

func violation(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errViolation, fmt.Sprintf(format, args...))
}

// micros is a Unix time, or a span, in microseconds.
type micros int64

const (
	millisecond micros = 1000
	// never leaves room to add a span.
	never micros = math.MaxInt64 / 2
)

var epoch = time.Now()

// now is the machine's wall clock, carried on by its monotonic one.
func now() micros { return micros(epoch.UnixMicro() + time.Since(epoch).Microseconds()) }

// An outcome is what a reply, or the lack of one, promises.
type outcome string

const (
	acked outcome = "acknowledged"
	// refused commands had no effect and never will.
	refused outcome = "refused"
	// unknown commands may take effect, but not after a later write through their node.
	unknown outcome = "unknown"
	// unanswered commands may take effect at any time.
	unanswered outcome = "unanswered"
	// unexpected is an error that no fault explains.
	unexpected outcome = "unexpected"
)

func outcomeOfError(text string) outcome {
	switch code, _, _ := strings.Cut(text, " "); {
	case code == "CLUSTERDOWN" || code == "LOADING" || code == "EXECABORT":
		return refused
	case downInPipeline.MatchString(text):
		return refused
	case strings.HasPrefix(text, "ERR unknown outcome"):
		return unknown
	}
	if cause, partial := strings.CutPrefix(text, partialFailure); partial && outcomeOfError(cause) != unexpected {
		return unknown
	}
	return unexpected
}

// The errors that only a cluster of several shards gives.
var downInPipeline = regexp.MustCompile(`^ERR the shard \S+ is down, and the command has had no effect$`)

const partialFailure = "ERR a part of the command failed, and the rest may have taken effect: "

// An op is one request and what came of it. Every check is a function of ops alone.
type op struct {
	Workload string `json:"workload"`
	Client   int    `json:"client"`
	// Member is the node's name and the number of its wipes.
	Member string `json:"member"`
	Kind   kind   `json:"kind"`
	Key    string `json:"key,omitempty"`
	// Value is unique in a round, so a read names the write that it saw.
	Value string `json:"value,omitempty"`
	// A write may give its key a relative TTL or an absolute Deadline.
	TTL      micros `json:"ttl,omitempty"`
	Deadline micros `json:"deadline,omitempty"`

	Call    micros  `json:"call"`
	Return  micros  `json:"return"`
	Outcome outcome `json:"outcome"`
	// Reply holds the reply's strings and numbers in order. A null is empty.
	Reply []string `json:"reply,omitempty"`
	// Resent says that an earlier copy of a write inside ONCE had an outcome that was in doubt.
	Resent bool `json:"resent,omitempty"`
}

type kind string

const (
	opGet     kind = "get"
	opSet     kind = "set"
	opSetNX   kind = "setnx"
	opSwap    kind = "swap"
	opAppend  kind = "append"
	opDel     kind = "del"
	opExpire  kind = "expire"
	opPersist kind = "persist"
	opPush    kind = "push"
	opPop     kind = "pop"
	opEcho    kind = "echo"
	opMulti   kind = "multi"
	opScript  kind = "script"
	// opFinal reads a workload's whole state once the faults are over.
	opFinal kind = "final"
)

func (o op) String() string {
	return fmt.Sprintf("%s %s %s by client %d on %s at %s (%s %.60q)", o.Kind, o.Key, o.Value, o.Client, o.Member,
		time.UnixMicro(int64(o.Call)).Format(clockFormat), o.Outcome, o.text())
}

const clockFormat = "15:04:05.000"

func (o op) text() string { return strings.Join(o.Reply, " ") }

func (o op) inDoubt() bool { return o.Outcome == unknown || o.Outcome == unanswered }

func filter(ops []op, keep func(op) bool) []op {
	return slices.DeleteFunc(slices.Clone(ops), func(o op) bool { return !keep(o) })
}

func ackedOf(ops []op, k kind) []op {
	return filter(ops, func(o op) bool { return o.Kind == k && o.Outcome == acked })
}

// follows reports whether the node promised that o, if it is applied at all, precedes later.
func (later op) follows(o op) bool {
	return o.Outcome == unknown && later.Outcome == acked && later.Member == o.Member && later.Call > o.Return
}

// finalReply returns what a workload's last read found.
func finalReply(ops []op) ([]string, error) {
	finals := ackedOf(ops, opFinal)
	if len(finals) == 0 {
		return nil, fmt.Errorf("%w: there is no final read", errInconclusive)
	}
	return finals[len(finals)-1].Reply, nil
}

// account checks that each value found was written by one of the writes, that
// none was found twice or had been refused, and returns the acknowledged
// writes that were not found.
func account(writes []op, found []string) (missing []op, err error) {
	byValue := map[string]op{}
	for _, w := range writes {
		byValue[w.Value] = w
	}
	seen := map[string]bool{}
	for _, value := range found {
		switch w, written := byValue[value]; {
		case !written:
			return nil, violation("%q appeared, and nobody wrote it", value)
		case seen[value]:
			return nil, violation("doubled: %v", w)
		case w.Outcome == refused:
			return nil, violation("refused, yet it took effect: %v", w)
		}
		seen[value] = true
	}
	return filter(writes, func(w op) bool { return w.Outcome == acked && !seen[w.Value] }), nil
}
