package streams

import (
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
	"github.com/mayfly/mayfly/keyspace/stream"
)

const errNoStream resp.Error = "ERR The XGROUP subcommand requires the key to exist. " +
	"Note that for CREATE you may want to use the MKSTREAM option to create an empty stream automatically."

// parseGroupOptions reads what follows the ID in XGROUP CREATE and SETID.
func parseGroupOptions(c *engine.Call, creating bool) (entriesRead int64, makeStream bool, err error) {
	entriesRead = stream.Unknown
	for i := 5; err == nil && i < len(c.Args); i++ {
		switch {
		case creating && resp.Is(c.Args[i], "mkstream"):
			makeStream = true
		case resp.Is(c.Args[i], "entriesread") && i+1 < len(c.Args):
			i++
			entriesRead, err = parseAtLeast(c.Args[i], stream.Unknown,
				"ERR value for ENTRIESREAD must be positive or -1")
		default:
			err = errSubcommand(c)
		}
	}
	return entriesRead, makeStream, err
}

// openGroup finds the stream and the group that an XGROUP subcommand names. The caller commits.
func openGroup(c *engine.Call) (Opened, stream.Editor, error) {
	s, err := prepare(c, c.Args[2])
	if err != nil {
		return s, stream.Editor{}, err
	}
	g, found := s.EditGroup(string(c.Args[3]))
	if !s.Found {
		err = errNoStream
	} else if !found {
		err = errNoGroup(c.Args[2], c.Args[3])
	}
	return s, g, err
}

// regrouped is settle for a change that may end the wait of a blocked reader.
func (o *Opened) regrouped(event string) {
	o.settle()
	o.call.Observer.Changed(o.call.DB, o.key, o.call.Client)
	o.notify(event)
}

func createGroup(c *engine.Call) error {
	entriesRead, makeStream, err := parseGroupOptions(c, true)
	if err != nil {
		return err
	}
	s, err := Open(c, c.Args[2])
	switch {
	case err != nil:
		return err
	case !s.Found && !makeStream:
		return errNoStream
	case len(c.Args) > 8:
		return errSubcommand(c)
	}
	id := s.LastID
	if string(c.Args[4]) != "$" {
		id, err = parseID(c.Args[4])
		if err != nil {
			return err
		}
	}
	if _, created := s.CreateGroup(string(c.Args[3]), id, entriesRead); !created {
		return resp.Error("BUSYGROUP Consumer Group name already exists")
	}
	if s.Found {
		s.settle()
	} else {
		s.Store()
	}
	s.notify("xgroup-create")
	c.Out.OK()
	return nil
}

func moveGroup(c *engine.Call) error {
	entriesRead, _, err := parseGroupOptions(c, false)
	if err != nil {
		return err
	}
	s, g, err := openGroup(c)
	if err != nil {
		return err
	}
	if len(c.Args) > 7 {
		return errSubcommand(c)
	}
	id := s.LastID
	if string(c.Args[4]) != "$" {
		id, err = parseBound(c.Args[4], 0)
		if err != nil {
			return err
		}
	}
	s.commit(0)
	g.LastID, g.Read = id, entriesRead
	s.regrouped("xgroup-setid")
	c.Out.OK()
	return nil
}

func destroyGroup(c *engine.Call) error {
	s, err := Open(c, c.Args[2])
	if err != nil {
		return err
	}
	if !s.Found {
		return errNoStream
	}
	if g := s.Group(string(c.Args[3])); g != nil {
		c.Meter().ChargeEach(g.ConsumerCount(), meter.Visit)
	}
	destroyed := s.DeleteGroup(string(c.Args[3]))
	if destroyed {
		s.regrouped("xgroup-destroy")
	}
	c.Out.Flag(destroyed)
	return nil
}

func createConsumer(c *engine.Call) error {
	s, g, err := openGroup(c)
	if err != nil {
		return err
	}
	_, known := g.Consumer(string(c.Args[4]))
	if !known {
		s.commit(0)
		s.join(c.Args[3], c.Args[4])
		s.settle()
	}
	c.Out.Flag(!known)
	return nil
}

func deleteConsumer(c *engine.Call) error {
	s, g, err := openGroup(c)
	if err != nil {
		return err
	}
	consumer, known := g.Consumer(string(c.Args[4]))
	if known {
		c.Meter().ChargeEach(consumer.Pending(), stream.PendingPrice(g.PendingCount()))
		s.commit(0)
		g.DeleteConsumer(consumer.Name)
		s.settle()
		s.notify("xgroup-delconsumer")
	}
	c.Out.Int(consumer.Pending())
	return nil
}
