package cli

import "context"

func init() {
	register(command{
		name:     "remove",
		operands: []string{"MEMBER"},
		summary:  "take a member out of the cluster for good",
		about: `Remove a member, dead or alive, by its name or ID. This is refused if the voters that remain would
have no quorum. A removed node stops, and can join again only with an empty data folder.`,
		declare: declareRemove,
	})
}

func declareRemove(f *flags) action {
	send := declareOrder(f)
	return func(ctx context.Context, call invocation) error {
		member := call.operands[0]
		if _, err := send(ctx, "REMOVE", member); err != nil {
			return err
		}
		return call.print(cell(member) + " is removed\n")
	}
}
