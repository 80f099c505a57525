package cli

import "context"

func init() {
	register(command{
		name:    "transfer",
		summary: "move leadership to another voter",
		about: `Make another voter the leader. Clients wait for a moment and see no error. A leader does this by
itself on SIGTERM.`,
		declare: declareTransfer,
	})
}

func declareTransfer(f *flags) action {
	to := f.group("Flags").String("to", "",
		"name or ID of the `member` to lead; by default the voter that is furthest ahead")
	send := declareOrder(f)

	return func(ctx context.Context, call invocation) error {
		args := []string{"TRANSFER"}
		if *to != "" {
			args = append(args, *to)
		}
		leader, err := send(ctx, args...)
		if err != nil {
			return err
		}
		return call.print(cell(leader) + " is the leader\n")
	}
}
