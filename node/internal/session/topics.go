package session

import (
	"bytes"
	"slices"

	"github.com/mayfly/mayfly/fsm/glob"
	"github.com/mayfly/mayfly/node/internal/events/pubsub"
	"github.com/mayfly/mayfly/node/internal/session/reply"
)

// This file is PUBSUB's subcommands.

func findTopics(kind pubsub.Kind) query {
	return func(s *Server, _ *Session, args [][]byte) (f finding, err error) {
		if len(args) > 3 {
			return f, reply.SubcommandSyntax(args)
		}
		for _, name := range s.events.PubSub.Names(kind) {
			if len(args) < 3 || glob.Match(args[2], name) {
				f.Names = append(f.Names, []byte(name))
			}
		}
		return f, nil
	}
}

// topics names each channel or pattern once, however many nodes have a subscriber to it.
func (c *Session) topics(query string, args [][]byte) ([][]byte, error) {
	found, err := c.survey(query, args)
	slices.SortFunc(found.Names, bytes.Compare)
	return slices.CompactFunc(found.Names, bytes.Equal), err
}

func listChannels(query string) Handler {
	return func(c *Session, args [][]byte) error {
		names, err := c.topics(query, args)
		if err != nil {
			return err
		}
		out := c.Reply()
		out.Array(len(names))
		for _, name := range names {
			out.Bulk(name)
		}
		return nil
	}
}

func countPatterns(c *Session, args [][]byte) error {
	patterns, err := c.topics("patterns", args)
	if err == nil {
		c.Reply().Int(len(patterns))
	}
	return err
}

func findSubscribers(kind pubsub.Kind) query {
	return func(s *Server, _ *Session, args [][]byte) (f finding, err error) {
		for _, name := range args[2:] {
			f.Counts = append(f.Counts, s.events.PubSub.Subscribers(kind, string(name)))
		}
		return f, nil
	}
}

func countSubscribers(query string) Handler {
	return func(c *Session, args [][]byte) error {
		found, err := c.survey(query, args)
		if err != nil {
			return err
		}
		out := c.Reply()
		out.Array(2 * len(found.Counts))
		for i, count := range found.Counts {
			out.Bulk(args[2+i])
			out.Int(count)
		}
		return nil
	}
}
