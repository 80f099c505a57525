package once

import (
	"crypto/rand"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/command"
)

// kind says what the hook does with a command.
type kind uint8

const (
	// other is about a connection or a node, and is passed on as it is.
	other kind = iota
	// read is resent as it is.
	read
	// write and blockingWrite get a token.
	write
	blockingWrite
)

// kinds comes from the server's own table of commands. A subcommand's name is "container|sub".
var kinds = sync.OnceValue(func() map[string]kind {
	all := map[string]kind{"ping": read, "once": read} // a ONCE of the caller's own has its token
	for _, spec := range fsm.Commands() {
		switch {
		case !spec.Replicated():
			all[spec.Name] = read
		case spec.Is(command.Blocking):
			all[spec.Name] = blockingWrite
		default:
			all[spec.Name] = write
		}
	}
	return all
})

func kindOf(cmd redis.Cmder) kind {
	k, known := kinds()[cmd.Name()]
	if args := cmd.Args(); !known && len(args) > 1 {
		sub, _ := args[1].(string)
		k = kinds()[cmd.Name()+"|"+strings.ToLower(sub)]
	}
	return k
}

// guarded is a command that is sent inside ONCE. It reads its own reply, and other hooks see its own name.
type guarded struct {
	redis.Cmder
	args []any
}

func (g guarded) Args() []any { return g.args }

func withToken(cmd redis.Cmder, token string) redis.Cmder {
	return guarded{cmd, append([]any{"once", token}, cmd.Args()...)}
}

// prepare gives tokens to a pipeline's writes or, if it is one transaction, to the whole.
func prepare(cmds []redis.Cmder) (sent []redis.Cmder, whole, resendable bool) {
	sent = slices.Clone(cmds)
	isMulti := func(cmd redis.Cmder) bool { return cmd.Name() == "multi" }
	last := len(cmds) - 1
	if last > 0 && isMulti(cmds[0]) && cmds[last].Name() == "exec" && !slices.ContainsFunc(cmds[1:], isMulti) {
		sent[last] = withToken(cmds[last], rand.Text())
		return sent, true, true
	}
	resendable = true
	queued := false
	for i, cmd := range cmds {
		kind := kindOf(cmd)
		// What follows a SELECT, say, would mean something else on another connection.
		resendable = resendable && kind != other && !cmd.NoRetry()
		queued = (queued || isMulti(cmd)) && cmd.Name() != "exec" && cmd.Name() != "discard"
		if kind >= write && !queued {
			sent[i] = withToken(cmd, rand.Text())
		}
	}
	return sent, false, resendable
}
