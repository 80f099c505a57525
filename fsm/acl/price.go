package acl

import (
	"strings"

	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// Price returns the most work that Check can take, beyond a look at the command's name. It is zero
// for a user with one selector that allows every key and channel. Scripts are charged it, so it is
// part of the log's meaning.
func (u *User) Price(spec *command.Spec, args [][]byte) meter.Work {
	var keyRules, channelRules matching
	for _, s := range u.Selectors {
		if len(s.keys) != 1 || s.keys[0] != everyKey {
			keyRules.addSelector()
			for _, k := range s.keys {
				keyRules.addPattern(k.pattern)
			}
		}
		if len(s.channels) != 1 || s.channels[0] != "*" {
			channelRules.addSelector()
			for _, pattern := range s.channels {
				channelRules.addPattern(pattern)
			}
		}
	}
	price := meter.Work(len(u.Selectors)-1)*meter.Visit + keyRules.perName + channelRules.perName
	if keyRules.perName > 0 {
		price += keyRules.priceOfKeys(spec, args)
	}
	for _, name := range channels(spec.Name, args) {
		price += channelRules.price(name)
	}
	return min(price, meter.Unlimited)
}

// matching is the worst case of trying one name against some rules.
type matching struct{ perName, perByte meter.Work }

// matchStep is the price of comparing one byte with a pattern.
const matchStep = meter.Step / 2

// addSelector allows for copying a name that the selector denies.
func (m *matching) addSelector() {
	m.perName += meter.Visit
	m.perByte++
}

func (m *matching) addPattern(pattern string) {
	m.perName += meter.Step + matchStep*meter.Work(len(pattern))
	// What follows a star may be tried at each byte of the name.
	if _, retried, _ := strings.Cut(pattern, "*"); retried != "" {
		m.perByte += matchStep * meter.Work(1+len(retried))
	}
}

func (m matching) price(name []byte) meter.Work {
	const highest = 1 << 28 // keeps the sum over any command's names from overflowing
	return min(m.perName, highest) + min(m.perByte, highest)*meter.Work(len(name))
}

func (m matching) priceOfKeys(spec *command.Spec, args [][]byte) (price meter.Work) {
	spec.Keys.Each(args, func(key []byte) { price += m.price(key) })
	return price
}
