package streams

import (
	"bytes"
	"math"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm/internal/data/arg"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/stream"
)

const errBadID resp.Error = "ERR Invalid stream ID specified as stream command argument"

// maxIDLen is the longest spelling of an ID that Redis reads.
const maxIDLen = 127

// parseNumber reads half of an ID. Redis allows it leading spaces, zeros and a
// plus sign, and zero a minus sign.
func parseNumber(text []byte) (uint64, bool) {
	text = bytes.TrimLeft(text, " \t\n\v\f\r")
	text, negative := bytes.CutPrefix(text, []byte("-"))
	if !negative {
		text = bytes.TrimPrefix(text, []byte("+"))
	}
	n, err := strconv.ParseUint(string(text), 10, 64)
	return n, err == nil && (!negative || n == 0)
}

// parseWith reads "ms-seq", or "ms" alone, which gets the given sequence number.
func parseWith(text []byte, seq uint64) (stream.ID, error) {
	first, second, both := bytes.Cut(arg.Shown(text), []byte("-"))
	ms, ok := parseNumber(first)
	if ok && both {
		seq, ok = parseNumber(second)
	}
	if !ok || len(text) > maxIDLen {
		return stream.ID{}, errBadID
	}
	return stream.ID{Ms: ms, Seq: seq}, nil
}

func parseID(text []byte) (stream.ID, error) { return parseWith(text, 0) }

// parseIDs reads IDs up to the first argument that is not one.
func parseIDs(args [][]byte) (ids []stream.ID, rest [][]byte) {
	for ; len(args) > 0; args = args[1:] {
		id, err := parseID(args[0])
		if err != nil {
			break
		}
		ids = append(ids, id)
	}
	return ids, args
}

// parseBound is parseWith that also knows "-" and "+".
func parseBound(text []byte, seq uint64) (stream.ID, error) {
	switch string(text) {
	case "-":
		return stream.ID{}, nil
	case "+":
		return stream.MaxID, nil
	}
	return parseWith(text, seq)
}

// parseEdge reads one end of an interval, which "(" excludes by a step inwards.
func parseEdge(text []byte, seq uint64, inwards func(stream.ID) (stream.ID, bool), name string) (stream.ID, error) {
	text, excluded := bytes.CutPrefix(text, []byte("("))
	if !excluded {
		return parseBound(text, seq)
	}
	id, err := parseWith(text, seq)
	if err != nil {
		return id, err
	}
	id, ok := inwards(id)
	if !ok {
		return id, resp.Errorf("ERR invalid %s ID for the interval", name)
	}
	return id, nil
}

func parseStart(text []byte) (stream.ID, error) { return parseEdge(text, 0, stream.ID.Next, "start") }

func parseInterval(start, end []byte) (from, to stream.ID, err error) {
	from, err = parseStart(start)
	if err == nil {
		to, err = parseEdge(end, math.MaxUint64, stream.ID.Previous, "end")
	}
	return from, to, err
}

// parseAtLeast reads an integer, with its own complaint about a small one.
func parseAtLeast(text []byte, least int64, tooSmall resp.Error) (int64, error) {
	n, err := resp.Int(text)
	if err == nil && n < least {
		err = tooSmall
	}
	return n, err
}

func errSubcommand(c *engine.Call) error {
	return resp.Errorf("ERR unknown subcommand or wrong number of arguments for '%s'. Try %s HELP.",
		c.Args[1], strings.ToUpper(string(c.Args[0])))
}

func errNoKeyOrGroup(key, group []byte, context string) error {
	return resp.Errorf("NOGROUP No such key '%s' or consumer group '%s'%s", arg.Shown(key), arg.Shown(group), context)
}

func errNoGroup(key, group []byte) error {
	return resp.Errorf("NOGROUP No such consumer group '%s' for key name '%s'", arg.Shown(group), arg.Shown(key))
}
