package consensus

import (
	"context"
	"errors"
	"reflect"

	"github.com/hashicorp/raft"
)

// await waits for one of Raft's futures, and returns ErrStopped if ctx ends first.
//
// Raft abandons the futures that are queued when it shuts down, so a goroutine that waited for one would leak. Every
// future that can block has an exported field, ShutdownCh, that ends the wait. The library sets it on few of them, and
// the types are private, so it is set here by reflection.
func await(ctx context.Context, future raft.Future) error {
	if pointer := reflect.ValueOf(future); pointer.Kind() == reflect.Pointer {
		ended := make(chan struct{})
		stop := context.AfterFunc(ctx, func() { close(ended) })
		defer stop()
		pointer.Elem().FieldByName("ShutdownCh").Set(reflect.ValueOf(ended))
	}
	err := future.Error()
	if errors.Is(err, raft.ErrRaftShutdown) {
		return ErrStopped
	}
	return err
}

// request is await for a call that blocks until one of Raft's goroutines takes it. None does while it is held up by the
// disk, and none ever will if the disk then fails. The caller may be a client, for which a node that has failed would
// wait before it exits. So request returns when the node stops, even if the call has not.
func (n *Node) request(ctx context.Context, call func() raft.Future) error {
	taken := make(chan raft.Future, 1)
	go func() { taken <- call() }()
	select {
	case future := <-taken:
		return await(ctx, future)
	case <-n.ctx.Done():
		return ErrStopped
	}
}
