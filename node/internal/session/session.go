package session

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/setting"
	"github.com/mayfly/mayfly/node/internal/observe/stats"
	"github.com/mayfly/mayfly/node/internal/wire"
)

// Session is one connection. The package's comment says which goroutine may use what.
type Session struct {
	srv     *Server
	conn    *wire.Conn
	runner  Runner
	id      int64
	created time.Duration
	// replicaPort is set for a client of the read-only port, and clusterPort for one of the cluster port.
	replicaPort, clusterPort bool

	// mu is taken by the owner to change the profile, and by others to read it.
	mu sync.Mutex
	profile

	resp3       atomic.Bool
	subscribed  atomic.Bool
	monitoring  atomic.Bool
	lastCommand atomic.Pointer[Row]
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
	dice  uint64 // chooses the commands to sample

	// token is set while a command that came in a ONCE is dispatched.
	token []byte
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
	user              string
	db                int
	readOnly          bool
	noTouch           bool
	blocked           bool
	queued            int // commands since MULTI, or -1
	watched           int
	subscriptions     [3]map[string]struct{}
	subscriptionBytes int
	tracking          trackOptions
}

func newSession(srv *Server, conn *wire.Conn) *Session {
	c := &Session{srv: srv, conn: conn, id: srv.idBase.Load() + srv.lastID.Add(1), created: stats.Clock(),
		profile: profile{queued: -1}, void: resp.Writer{Discard: true}, unblock: make(chan error, 1)}
	c.out, c.dice = c.newWriter(), rand.Uint64()
	c.batch = batch{session: c, between: c.newWriter(), replies: c.newWriter()}
	c.runner = srv.backend.NewRunner()
	c.idleSince.Store(int64(c.created))
	c.logOut()
	return c
}

// Serve is the connection's loop: read, batch, run, reply. It returns when the
// client has left or the connection has been stopped.
func (c *Session) Serve() {
	for c.conn.Await() {
		c.idleSince.Store(0)
		c.conn.Out.Hold()
		// What has arrived is usually one batch, and leaves in one write.
		for c.conn.HasCommand() {
			c.gather()
			c.runBatch()
			c.sendIfLarge()
		}
		c.publishTally()
		c.countBatch()
		c.send()
		c.down = false
		c.idleSince.Store(int64(stats.Clock()))
	}
}

// gather takes the commands that have arrived, until the batch is full.
func (c *Session) gather() {
	for args := c.conn.Next(); args != nil; args = c.conn.Next() {
		c.dispatch(args)
		if c.batch.full() {
			return
		}
		c.sendIfLarge()
	}
}

// Conn is the connection's socket.
func (c *Session) Conn() *wire.Conn { return c.conn }

// edit changes the profile.
func (c *Session) edit(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

func (c *Session) idleFor() time.Duration {
	if since := time.Duration(c.idleSince.Load()); since != 0 {
		return stats.Clock() - since
	}
	return 0
}

// Reply returns where the current command's reply goes. Behind commands that
// wait in the batch, it is kept until theirs are known.
func (c *Session) Reply() *resp.Writer {
	w := &c.out
	if c.muted {
		return &c.void
	} else if len(c.batch.ops) > 0 {
		w = &c.batch.between
	}
	w.RESP3 = c.resp3.Load()
	return w
}

func (c *Session) replyError(err error) {
	c.Reply().Error(err.Error())
	c.srv.Counters.countError([]byte(err.Error()))
}

// send writes the ready replies, and then the pushes that waited for them.
func (c *Session) send() { c.conn.Out.SendReplies(&c.out) }

// sendAndHold is send in the middle of a run of commands.
func (c *Session) sendAndHold() {
	c.send()
	c.conn.Out.Hold()
}

// sendIfLarge keeps a long pipeline's replies from gathering in memory.
func (c *Session) sendIfLarge() {
	if c.out.Len() >= resp.ChunkBytes/2 {
		c.sendAndHold()
	}
}

// Limits bound the connection's input.
func (c *Session) Limits() wire.Limits {
	settings := c.srv.backend.Settings()
	return wire.Limits{CommandBytes: settings.MaxCommandBytes, BufferBytes: settings.QueryBufferBytes,
		Unauthenticated: !c.loggedIn(), Keeping: c.queued >= 0}
}

// OutputLimit bounds the replies and pushes that wait for the client.
func (c *Session) OutputLimit() setting.OutputLimit {
	if c.subscribed.Load() || c.monitoring.Load() {
		return c.srv.backend.Settings().PubSubOutput
	}
	return c.srv.backend.Settings().NormalOutput
}

// Closed releases what the connection holds.
func (c *Session) Closed() {
	c.Detach()
	c.endBatch(ErrUnknown) // only a panic leaves commands in it, and one may be the end of a watch
	c.srv.dropWatch(c.tx.watch)
	c.srv.mu.Lock()
	defer c.srv.mu.Unlock()
	delete(c.srv.sessions, c.id)
}

// Detach takes the connection out of everything that pushes to it.
func (c *Session) Detach() {
	c.stopWaiting()
	c.stopTracking()
	c.unsubscribeAll()
	c.srv.monitors.remove(c)
}

// Push queues a message for the client, from any goroutine.
func (c *Session) Push(message []byte) { c.conn.Out.Push(message) }

// RESP3 reports the protocol in use, to any goroutine.
func (c *Session) RESP3() bool { return c.resp3.Load() }
