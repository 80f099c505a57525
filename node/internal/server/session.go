package server

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/stats"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// session is one connection. Its own goroutine owns it, and lends the batch to
// the applying goroutine while a proposal is out. Other goroutines use only the
// atomic fields, the outbox, and the profile under its lock.
type session struct {
	srv     *Server
	conn    *wire.Conn
	id      int64
	created time.Duration

	// mu is taken by the owner to change the profile, and by others to read it.
	mu sync.Mutex
	profile

	resp3       atomic.Bool
	subscribed  atomic.Bool
	monitoring  atomic.Bool
	lastCommand atomic.Pointer[row]
	// idleSince is zero while a command runs.
	idleSince atomic.Int64
	// unblock carries CLIENT UNBLOCK's reply: an error, or nil for a timeout.
	unblock chan error

	login login
	out   resp.Writer // replies ready to send
	void  resp.Writer // takes replies that CLIENT REPLY has turned off
	batch batch
	tally tally
	tx    transaction
	block blockState
	track trackState

	// busy is set from a command's arrival until the input runs dry.
	busy bool
	// down fails the rest of the input at hand after a CLUSTERDOWN. Clients
	// send such a pipeline again as a whole, so none of it may take effect.
	down bool
	// unsettled follows an unknown outcome. That write may still land, so the
	// next read takes its place in the log behind it.
	unsettled bool
	// muted says that the current command gets no reply.
	muted, muteNext, muteAll bool
}

// profile is what CLIENT LIST shows.
type profile struct {
	name, libName, libVersion string
	// user is empty for the default user.
	user             string
	db               int
	readOnly         bool
	noEvict, noTouch bool
	blocked          bool
	queued           int // commands since MULTI, or -1
	watched          int
	subscriptions    [3]map[string]struct{}
	tracking         trackOptions
}

func newSession(srv *Server, conn *wire.Conn) *session {
	c := &session{srv: srv, conn: conn, id: srv.lastID.Add(1), created: stats.Clock(),
		profile: profile{queued: -1}, void: resp.Writer{Discard: true}, unblock: make(chan error, 1)}
	c.batch.session, c.batch.proposal.Attachment = c, &c.batch
	c.idleSince.Store(int64(c.created))
	c.logOut()
	return c
}

// edit changes the profile.
func (c *session) edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *session) idleFor() time.Duration {
	if since := time.Duration(c.idleSince.Load()); since != 0 {
		return stats.Clock() - since
	}
	return 0
}

// reply returns where the current command's reply goes. Behind commands that
// wait in the batch, it is kept until theirs are known.
func (c *session) reply() *resp.Writer {
	w := &c.out
	if c.muted {
		return &c.void
	} else if len(c.batch.ops) > 0 {
		w = &c.batch.between
	}
	w.RESP3 = c.resp3.Load()
	return w
}

func (c *session) replyError(err error) {
	c.reply().Error(err.Error())
	c.srv.Counters.countError([]byte(err.Error()))
}

// keptBytes is the largest buffer that a connection keeps between commands.
const keptBytes = 64 << 10

func recycle(b []byte) []byte {
	if cap(b) > keptBytes {
		return nil
	}
	return b[:0]
}

// send writes the ready replies, and then the pushes that waited for them.
func (c *session) send() {
	c.conn.Out.Send(c.out.Buf)
	c.out.Buf = recycle(c.out.Buf)
}

// sendAndHold is send in the middle of a run of commands.
func (c *session) sendAndHold() {
	c.send()
	c.conn.Out.Hold()
}

// Idle runs what has been put off and sends the replies.
func (c *session) Idle() {
	if !c.busy {
		return
	}
	c.commit()
	if c.down && c.conn.HasCommand() {
		return
	}
	c.publishTally()
	c.send()
	c.busy, c.down = false, false
	c.idleSince.Store(int64(stats.Clock()))
}

func (c *session) Limits() wire.Limits {
	settings := c.srv.Settings()
	return wire.Limits{CommandBytes: settings.MaxCommandBytes, BufferBytes: settings.QueryBufferBytes, Unauthenticated: !c.loggedIn()}
}

func (c *session) OutputLimit() setting.OutputLimit {
	if c.subscribed.Load() || c.monitoring.Load() {
		return c.srv.Settings().PubSubOutput
	}
	return c.srv.Settings().NormalOutput
}

func (c *session) Closed() {
	c.detach()
	if watch := c.tx.watch; watch != "" {
		c.srv.running.Go(func() { c.srv.dropWatch(watch) })
	}
	c.srv.mu.Lock()
	defer c.srv.mu.Unlock()
	delete(c.srv.sessions, c.id)
}

// detach takes the connection out of everything that pushes to it.
func (c *session) detach() {
	c.stopWaiting()
	c.stopTracking()
	c.unsubscribeAll()
	c.srv.monitors.remove(c)
}

// Push and RESP3 make the session a subscriber.
func (c *session) Push(message []byte) { c.conn.Out.Push(message) }

func (c *session) RESP3() bool { return c.resp3.Load() }
