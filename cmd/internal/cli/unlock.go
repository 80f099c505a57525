package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/mayfly/mayfly/node"
)

// unlockPatience is how long unlock waits for a node to notice a request in its folder.
const unlockPatience = 5 * time.Second

func init() {
	register(command{
		name:    "unlock",
		summary: "get back in after every administrator is locked out",
		about: `Create the user mayfly-rescue, who may do anything, and print its new password. No other user
changes, and the node logs who asked. This takes either write access to a node's data folder, or
--peer-addr and the cluster secret. The cluster needs a quorum.`,
		declare: declareUnlock,
	})
}

func declareUnlock(f *flags) action {
	g := f.group("Flags")
	dir := g.String("dir", "mayfly-data", "`path` of a node's data folder; the node may be running")
	addr := g.String("peer-addr", "", "peer `host:port` of any node, to ask with the secret in place of --dir")
	secret := declareSecret(f, g, "cluster-secret", "the cluster's `secret`")

	return func(ctx context.Context, call invocation) (err error) {
		password, done := "", true
		switch {
		case *addr == "":
			waiting, cancel := context.WithTimeout(ctx, unlockPatience)
			defer cancel()
			password, done, err = node.UnlockWithFolder(waiting, *dir)
		case *secret == "":
			return usagef("--peer-addr needs --cluster-secret; if the cluster has none, use --dir")
		default:
			password, err = node.UnlockWithSecret(ctx, *addr, *secret)
		}
		if err != nil {
			return err
		}
		when := "Log in"
		if !done {
			when = "Once the node is running and has a quorum, log in"
		}
		return call.print(fmt.Sprintf("User:      %[1]s\nPassword:  %s\n\n"+
			"%s, mend the other users, and then send ACL DELUSER %[1]s.\n", node.RescueUser, password, when))
	}
}
