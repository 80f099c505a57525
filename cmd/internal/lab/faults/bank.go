package faults

import "strconv"

const accounts, openingBalance = 4, 100

const transferScript = `
local from, to, amount = tonumber(redis.call('GET', KEYS[1])), tonumber(redis.call('GET', KEYS[2])), tonumber(ARGV[1])
if from < amount then return 0 end
redis.call('SET', KEYS[1], from - amount)
redis.call('SET', KEYS[2], to + amount)
return 1`

// bank moves money between accounts. Both kinds of transfer read balances and
// write new ones, so the sum holds only if nothing comes between the two.
func bank() workload {
	account := func(c *client, i int) string { return c.tag("bank") + strconv.Itoa(i%accounts) }
	readAll := func(c *client) command {
		read := command{"MGET"}
		for i := range accounts {
			read = append(read, account(c, i))
		}
		return read
	}
	return workload{
		name: "bank", clients: 4, check: checkBank, needs: []kind{opMulti, opScript, opGet},
		prepare: func(c *client) error {
			open := command{"MSET"}
			for i := range accounts {
				open = append(open, account(c, i), strconv.Itoa(openingBalance))
			}
			_, err := c.insist(open...)
			return err
		},
		step: func(c *client, _ int) {
			i, amount := c.rng.IntN(accounts), 1+c.rng.IntN(openingBalance/2)
			from, to := account(c, i), account(c, i+1+c.rng.IntN(accounts-1))
			switch c.rng.IntN(3) {
			case 0:
				c.do(op{Kind: opGet}, readAll(c))
			case 1:
				c.do(op{Kind: opScript}, command{"EVAL", transferScript, "2", from, to, strconv.Itoa(amount)})
			default:
				c.transferWatching(from, to, amount)
			}
		},
		finish: func(c *client) error { return c.readFinal(readAll(c)...) },
	}
}

func (c *client) transferWatching(from, to string, amount int) {
	o := op{Kind: opMulti, Call: now()}
	var balances []int
	for _, r := range c.send(command{"WATCH", from, to}, command{"MGET", from, to}) {
		if r.outcome != acked {
			c.abandon(o, r)
			return
		}
		balances = numbers(r.values)
	}
	if len(balances) != 2 {
		c.abandon(o, reply{unexpected, []string{"MGET did not return two balances"}})
		return
	}
	amount = min(amount, balances[0])
	c.transact(o,
		command{"SET", from, strconv.Itoa(balances[0] - amount)},
		command{"SET", to, strconv.Itoa(balances[1] + amount)})
}

// numbers leaves out the values that are not balances.
func numbers(values []string) (all []int) {
	for _, value := range values {
		if n, err := strconv.Atoi(value); err == nil && n >= 0 {
			all = append(all, n)
		}
	}
	return all
}

func checkBank(ops []op) error {
	if _, err := finalReply(ops); err != nil {
		return err
	}
	for _, o := range append(ackedOf(ops, opGet), ackedOf(ops, opFinal)...) {
		balances, sum := numbers(o.Reply), 0
		for _, balance := range balances {
			sum += balance
		}
		if len(balances) != accounts || sum != accounts*openingBalance {
			return violation("want %d balances that add up to %d: %v", accounts, accounts*openingBalance, o)
		}
	}
	return nil
}
