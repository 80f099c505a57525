package session

import (
	"slices"
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/node/internal/events/tracking"
	"github.com/mayfly/mayfly/node/internal/session/reply"
	"github.com/mayfly/mayfly/node/internal/wire"
)

func trackingCommands() []Command {
	return []Command{
		{Name: "client|tracking", Arity: -3, Flags: command.NoScript, Traits: Early, Run: clientTracking,
			Summary: "Asks to be told when keys that the client caches change."},
		{Name: "client|caching", Arity: 3, Flags: command.NoScript, Traits: Early | eager, Run: clientCaching,
			Summary: "Opts the next command in or out of tracking."},
		{Name: "client|getredir", Arity: 2, Flags: command.NoScript, Traits: Early, Run: clientGetRedir,
			Summary: "Returns the connection that gets this one's invalidations."},
		{Name: "client|trackinginfo", Arity: 2, Flags: command.NoScript, Traits: Early, Run: clientTrackingInfo,
			Summary: "Describes the connection's tracking."},
	}
}

type trackOptions struct {
	on, broadcast, optIn, optOut, noLoop bool
	redirect                             int64
	prefixes                             []string
}

func (o *trackOptions) redirection() int64 {
	if !o.on {
		return -1
	}
	return o.redirect
}

type trackState struct {
	tracker *tracking.Tracker
	// caching is set by CLIENT CACHING, for one command or transaction.
	caching bool
}

// tracks reports whether the keys that the current command reads are remembered.
func (c *Session) tracks() bool {
	o := &c.tracking
	return o.on && !o.broadcast && (!o.optIn || c.track.caching) && (!o.optOut || !c.track.caching)
}

func (c *Session) parseTracking(args [][]byte) (o trackOptions, err error) {
	switches := map[string]*bool{"bcast": &o.broadcast, "optin": &o.optIn, "optout": &o.optOut, "noloop": &o.noLoop}
	for ; len(args) > 0; args = args[1:] {
		switch word := strings.ToLower(string(args[0])); {
		case switches[word] != nil:
			*switches[word] = true
		case word == "prefix" && len(args) > 1:
			args = args[1:]
			o.prefixes = append(o.prefixes, string(args[0]))
		case word == "redirect" && len(args) > 1:
			args = args[1:]
			if o.redirect != 0 {
				return o, resp.Error("ERR A client can only redirect to a single other client")
			}
			o.redirect, err = resp.Int(args[0])
			if err != nil {
				return o, err
			}
			if c.srv.session(o.redirect) == nil {
				return o, resp.Error("ERR The client ID you want redirect to does not exist")
			}
		default:
			return o, resp.ErrSyntax
		}
	}
	return o, nil
}

// conflict checks new options against themselves and those in force.
func (o *trackOptions) conflict(old *trackOptions) error {
	const restart = " before disabling tracking for this client, and then re-enabling it with a different mode."
	switch {
	case !o.broadcast && len(o.prefixes) > 0:
		return resp.Error("ERR PREFIX option requires BCAST mode to be enabled")
	case old.on && old.broadcast != o.broadcast:
		return resp.Error("ERR You can't switch BCAST mode on/off" + restart)
	case o.broadcast && (o.optIn || o.optOut):
		return resp.Error("ERR OPTIN and OPTOUT are not compatible with BCAST")
	case o.optIn && o.optOut:
		return resp.Error("ERR You can't specify both OPTIN mode and OPTOUT mode")
	case (o.optIn && old.optOut) || (o.optOut && old.optIn):
		return resp.Error("ERR You can't switch OPTIN/OPTOUT mode" + restart)
	case len(o.prefixes)+len(old.prefixes) > maxPrefixes:
		return resp.Errorf("ERR a client may track at most %d prefixes", maxPrefixes)
	case slices.ContainsFunc(o.prefixes, func(prefix string) bool { return len(prefix) > maxPrefixBytes }):
		return resp.Errorf("ERR a tracked prefix may have at most %d bytes", maxPrefixBytes)
	}
	for i, prefix := range o.prefixes {
		overlaps := func(other string) bool {
			return strings.HasPrefix(prefix, other) || strings.HasPrefix(other, prefix)
		}
		const message = "ERR Prefix '%s' overlaps with %s prefix '%s'. Prefixes for a single client must not overlap."
		if j := slices.IndexFunc(old.prefixes, overlaps); j >= 0 {
			return resp.Errorf(message, prefix, "an existing", old.prefixes[j])
		}
		if j := slices.IndexFunc(o.prefixes[i+1:], overlaps); j >= 0 {
			return resp.Errorf(message, prefix, "another provided", o.prefixes[i+1+j])
		}
	}
	return nil
}

// These bound what each write pays for one client's prefixes.
const (
	maxPrefixes    = 1024
	maxPrefixBytes = 1024
)

func clientTracking(c *Session, args [][]byte) error {
	o, err := c.parseTracking(args[3:])
	if err == nil {
		o.on, err = either(args[2], "on", "off")
	}
	if err == nil && o.on {
		err = o.conflict(&c.tracking)
	}
	if err != nil {
		return err
	}
	c.Reply().OK()
	if !o.on {
		c.stopTracking()
		return nil
	}
	added := o.prefixes
	if o.broadcast && len(added) == 0 && !slices.Contains(c.tracking.prefixes, "") {
		added = []string{""}
	}
	o.prefixes = slices.Concat(c.tracking.prefixes, added)
	c.edit(func() { c.tracking = o })
	if c.track.tracker == nil {
		c.track.tracker = &tracking.Tracker{
			Invalidate: c.invalidate,
			Count:      func(bytes int) { c.conn.Memory.Add(wire.State, bytes) },
		}
	}
	c.track.tracker.NoLoop.Store(o.noLoop)
	c.srv.events.Tracking.Add(c.track.tracker, added)
	if len(added) > 0 {
		c.srv.events.OnPrefixes()
	}
	return nil
}

func (c *Session) stopTracking() {
	if c.track.tracker != nil {
		c.srv.events.Tracking.Remove(c.track.tracker)
		c.track = trackState{}
		c.edit(func() { c.tracking = trackOptions{} })
	}
}

// invalidate runs on whichever goroutine changed the keys.
func (c *Session) invalidate(keys []string) {
	var o trackOptions
	c.edit(func() { o = c.tracking })
	target, out := c, resp.Writer{RESP3: true}
	if o.redirect != 0 {
		target = c.srv.session(o.redirect)
		if target == nil {
			if c.RESP3() {
				out.Push(2)
				out.BulkString("tracking-redir-broken")
				out.Int64(o.redirect)
				c.Push(out.Buf)
			}
			return
		}
	}
	out.RESP3 = target.RESP3()
	switch {
	case out.RESP3:
		out.Push(2)
		out.BulkString("invalidate")
	case o.redirect != 0 && target.subscribed.Load():
		out.Push(3)
		out.BulkString("message")
		out.BulkString("__redis__:invalidate")
	default:
		return // RESP2 has no way to push between replies
	}
	if keys == nil {
		out.Null()
	} else {
		out.Strings(keys...)
	}
	target.Push(out.Buf)
}

func clientCaching(c *Session, args [][]byte) error {
	yes, err := either(args[2], "yes", "no")
	switch {
	case !c.tracking.on:
		return resp.Error("ERR CLIENT CACHING can be called only when the client is in tracking mode with OPTIN " +
			"or OPTOUT mode enabled")
	case err != nil:
		return err
	case yes && !c.tracking.optIn:
		return resp.Error("ERR CLIENT CACHING YES is only valid when tracking is enabled in OPTIN mode.")
	case !yes && !c.tracking.optOut:
		return resp.Error("ERR CLIENT CACHING NO is only valid when tracking is enabled in OPTOUT mode.")
	}
	c.track.caching = true
	c.Reply().OK()
	return nil
}

func clientGetRedir(c *Session, _ [][]byte) error {
	c.Reply().Int64(c.tracking.redirection())
	return nil
}

func clientTrackingInfo(c *Session, _ [][]byte) error {
	o := &c.tracking
	names := []string{"off", "on", "bcast", "optin", "caching-yes", "optout", "caching-no", "noloop", "broken_redirect"}
	var flags []string
	for i, holds := range []bool{!o.on, o.on, o.broadcast, o.optIn, o.optIn && c.track.caching,
		o.optOut, o.optOut && c.track.caching, o.noLoop, o.redirect != 0 && c.srv.session(o.redirect) == nil} {
		if holds {
			flags = append(flags, names[i])
		}
	}
	reply.WriteMap(c.Reply(), reply.Field("flags", reply.Set(flags...)),
		reply.Field("redirect", reply.Number(o.redirection())),
		reply.Field("prefixes", reply.List(slices.Sorted(slices.Values(o.prefixes))...)))
	return nil
}
