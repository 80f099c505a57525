// Replay applies the log on its standard input to a state machine and prints what
// came of it: a line for each part of an entry, with its replies, and then a line for
// the state. It is compiled against two releases, so it may use only what both export.
package main

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/gob"
	"fmt"
	"log"
	"os"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

type entry struct {
	Time     int64
	Seed     uint64
	Payloads [][]byte
	// Restore has the state saved and loaded again after the entry.
	Restore bool
}

// client wants its replies and nothing more.
type client struct{}

func (client) Started()                  {}
func (client) Finished(int, fsm.Outcome) {}
func (client) KeyRead(int, []byte)       {}
func (client) Block(int, fsm.Wait)       {}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	var entries []entry
	check(gob.NewDecoder(os.Stdin).Decode(&entries))
	out := bufio.NewWriter(os.Stdout)
	machine := fsm.New(fsm.Options{})
	for _, e := range entries {
		// An entry that names no level is of the first.
		applied := fsm.Entry{Time: keyspace.Millis(e.Time), Seed: e.Seed}
		for _, payload := range e.Payloads {
			applied.Parts = append(applied.Parts, fsm.Part{Payload: payload, Client: client{}, Out: new(resp.Writer)})
		}
		check(machine.Apply(&applied))
		for _, part := range applied.Parts {
			fmt.Fprintf(out, "%q\n", part.Out.Buf)
		}

		var snapshot bytes.Buffer
		frozen := machine.Freeze()
		check(frozen.Save(&snapshot))
		frozen.Release()
		machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
			// The memory in use decides which writes maxmemory refuses.
			fmt.Fprintf(out, "snapshot %x, %d bytes in use\n", sha256.Sum256(snapshot.Bytes()), keys.Used())
		})
		if e.Restore {
			check(machine.Restore(&snapshot))
		}
	}
	check(out.Flush())
}
