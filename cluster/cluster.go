package cluster

import (
	"context"
	"time"
)

type Proposal struct {
	Payload    []byte
	Work       int
	Attachment any
}
type Cluster struct{}
type Term struct{}

func Start(cfg Config, sm StateMachine) (*Cluster, error)            { panic("not built") }
func (c *Cluster) Propose(p *Proposal, deadline time.Time) error     { panic("not built") }
func (c *Cluster) Barrier(deadline time.Time) (now int64, err error) { panic("not built") }
func (c *Cluster) Now() int64                                        { panic("not built") }
func (c *Cluster) NowMicros() int64                                  { panic("not built") }
func (c *Cluster) CaughtUp() <-chan struct{}                         { panic("not built") }
func (c *Cluster) Tell(msg []byte)                                   { panic("not built") }
func (c *Cluster) Ask(ctx context.Context, memberID string, msg []byte) ([]byte, error) {
	panic("not built")
}
func (c *Cluster) Status() Status            { panic("not built") }
func (c *Cluster) Origin() Origin            { panic("not built") }
func (c *Cluster) PeerAddr() string          { panic("not built") }
func (c *Cluster) SnapshotNow() error        { panic("not built") }
func (c *Cluster) Failed() <-chan error      { panic("not built") }
func (c *Cluster) Close() error              { panic("not built") }
func (t *Term) Propose(payload []byte) error { panic("not built") }
