package reports

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/node/internal/observe/fleet"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
	"github.com/mayfly/mayfly/node/internal/observe/traffic"
	"github.com/mayfly/mayfly/node/internal/session"
)

// clientsListed is the most clients that a node reports, and again the most connections.
const clientsListed = 250

// Clients is who uses the cluster. Rates are estimates. The lists have the busiest first.
type Clients struct {
	// Connected counts all connections, listed or not.
	Connected   int          `json:"connected"`
	Clients     []Client     `json:"clients"`
	Connections []Connection `json:"connections"`
	// Silent names the members that did not answer.
	Silent []string `json:"silent"`
}

// Buffers is the memory of connections.
type Buffers struct {
	InputBytes  int `json:"input_bytes"`
	OutputBytes int `json:"output_bytes"`
	MemoryBytes int `json:"memory_bytes"`
}

// Client is the connections of one name, user, library and host. It may have none left, yet have a load.
type Client struct {
	traffic.Client
	traffic.Use
	Buffers
	Connections int `json:"connections"`
	// Keys has those that it uses most.
	Keys []HotKey `json:"keys,omitempty"`
}

// Connection is one connection.
type Connection struct {
	traffic.Client
	traffic.Use
	Buffers
	Node        string `json:"node"`
	ID          int64  `json:"id"`
	Addr        string `json:"addr"`
	AgeMs       int64  `json:"age_ms"`
	IdleMs      int64  `json:"idle_ms"`
	LastCommand string `json:"last_command"`
	Blocked     bool   `json:"blocked"`
	Subscribed  bool   `json:"subscribed"`
}

type nodeClients struct {
	Connected   int             `json:"connected"`
	Clients     []Client        `json:"clients"`
	Connections []Connection    `json:"connections"`
	Sampled     *traffic.Report `json:"sampled"`
}

// census adds up connections by client.
type census map[traffic.Client]*Client

func (c census) of(client traffic.Client) *Client {
	if c[client] == nil {
		c[client] = &Client{Client: client}
	}
	return c[client]
}

func (c *Client) add(connections int, b Buffers) {
	c.Connections += connections
	c.InputBytes += b.InputBytes
	c.OutputBytes += b.OutputBytes
	c.MemoryBytes += b.MemoryBytes
}

func (c census) addLoad(load *traffic.Report) {
	for _, row := range load.Lists[traffic.Clients] {
		c.of(row.Client()).Use = row.Use
	}
}

func (c census) list() []Client {
	all := []Client{}
	for _, client := range c {
		all = append(all, *client)
	}
	slices.SortFunc(all, func(a, b Client) int {
		if order := cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(b.MemoryBytes, a.MemoryBytes)); order != 0 {
			return order
		}
		return cmp.Compare(a.ID(), b.ID())
	})
	return all
}

func busiestFirst(a, b Connection) int {
	return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(b.MemoryBytes, a.MemoryBytes), cmp.Compare(a.ID, b.ID))
}

func (r *Reports) ownClients(fleet.None) nodeClients {
	own, clients := nodeClients{Sampled: r.node.Traffic.Report()}, census{}
	uses := map[string]traffic.Use{}
	for _, row := range own.Sampled.Lists[traffic.Connections] {
		uses[string(row.Name)] = row.Use
	}
	// Fewer connections have a rate than are listed, so the idle ones with large buffers get in too.
	trim := func() {
		slices.SortFunc(own.Connections, busiestFirst)
		own.Connections = own.Connections[:min(len(own.Connections), clientsListed)]
	}
	for c := range r.node.Sessions.Connections {
		row := describeConnection(c)
		row.Use = uses[strconv.FormatInt(c.ID, 10)]
		clients.of(row.Client).add(1, row.Buffers)
		own.Connected++
		own.Connections = append(own.Connections, row)
		if len(own.Connections) == 2*clientsListed {
			trim()
		}
	}
	trim()
	clients.addLoad(own.Sampled)
	own.Clients = clients.list()[:min(len(clients), clientsListed)]
	return own
}

func describeConnection(c session.Connection) Connection {
	return Connection{Client: traffic.ClientOf(c.Identity),
		Buffers: Buffers{c.InputBytes, c.OutputBytes, c.MemoryBytes},
		ID:      c.ID, Addr: c.Addr.String(), AgeMs: c.Age.Milliseconds(), IdleMs: c.Idle.Milliseconds(),
		LastCommand: c.LastCommand, Blocked: c.Blocked, Subscribed: c.Subscribed}
}

func (r *Reports) clients(user *acl.User) Clients {
	answers, silent := r.askClients.AskAll(fleet.None{})
	all, clients := Clients{Connections: []Connection{}, Silent: silent}, census{}
	for _, a := range answers {
		all.Connected += a.Value.Connected
		for _, c := range a.Value.Clients {
			clients.of(c.Client).add(c.Connections, c.Buffers)
		}
		for _, c := range a.Value.Connections {
			c.Node = a.Name
			all.Connections = append(all.Connections, c)
		}
	}
	load := addUpLoads(fleet.Map(answers, func(c nodeClients) *traffic.Report { return c.Sampled }))
	clients.addLoad(load)
	viewer := r.node.Viewer(user)
	for _, row := range load.Lists[traffic.ClientKeys] {
		db, name := traffic.SplitKey(row.KeyName())
		if c := clients[row.Client()]; c != nil && len(c.Keys) < partnersShown && viewer.Key(db, name) {
			c.Keys = append(c.Keys, HotKey{DB: db, Name: spell.Name(name), Use: row.Use})
		}
	}
	all.Clients = clients.list()
	slices.SortFunc(all.Connections, busiestFirst)
	return all
}
