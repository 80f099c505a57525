package fsm_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace"
)

// exampleClient wants its replies and nothing more.
type exampleClient struct{}

func (exampleClient) Started()                  {}
func (exampleClient) Finished(int, fsm.Outcome) {}
func (exampleClient) KeyRead(int, []byte)       {}
func (exampleClient) Block(int, fsm.Wait)       {}

// Every node applies the same entries. Only the one that a client is connected to builds the replies.
func Example() {
	payload := fsm.AppendPayload(nil,
		fsm.Op{Args: bytes.Fields([]byte("SET visits 41"))},
		fsm.Op{Args: bytes.Fields([]byte("INCR visits"))})
	var replies resp.Writer
	for _, part := range []fsm.Part{
		{Payload: payload, Client: exampleClient{}, Out: &replies},
		{Payload: payload},
	} {
		machine := fsm.New(fsm.Options{})
		entry := fsm.Entry{Time: 5000, Seed: 1, Level: level.Newest, Parts: []fsm.Part{part}}
		if err := machine.Apply(&entry); err != nil {
			log.Fatal(err)
		}
		machine.Inspect(func(keys *keyspace.Keyspace, _ keyspace.Millis) {
			visits, _ := keys.DB(0).Get([]byte("visits"))
			fmt.Printf("visits is %s\n", visits.Packed)
		})
	}
	fmt.Printf("%q\n", replies.Buf)
	// Output:
	// visits is 42
	// visits is 42
	// "+OK\r\n:42\r\n"
}

// A backup is planned first, so that its size can be sent ahead of it.
func ExampleMachine_Backup() {
	backup, ok := fsm.New(fsm.Options{}).Backup(5000)
	if !ok {
		log.Fatal("a snapshot is being restored")
	}
	defer backup.Release()
	size, err := backup.Plan(11)
	if err != nil {
		log.Fatal(err)
	}
	var file bytes.Buffer
	if err := backup.Save(&file); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.9s %t\n", &file, size == int64(file.Len()))
	// Output: REDIS0011 true
}
