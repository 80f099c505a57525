package acl_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/mayfly/mayfly/fsm/acl"
	"github.com/mayfly/mayfly/fsm/command"
)

// A user is made from the rules of ACL SETUSER, and then checks each command.
func Example() {
	user, err := (&acl.User{Name: "reader"}).With([]string{"reset", "on", "#" + acl.Hash("secret"), "~cache:*", "+get"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(user.Accepts("secret", ""))

	get := &command.Spec{Name: "get", Arity: 2, Flags: command.Read, Keys: command.FirstKey}
	for _, line := range []string{"GET cache:1", "GET salary"} {
		if denial := user.Check(get, bytes.Fields([]byte(line))); denial != nil {
			fmt.Println(line, "is refused for its", denial.Reason)
		}
	}
	// Output:
	// true
	// GET salary is refused for its key
}
