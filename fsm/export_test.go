package fsm

import "github.com/mayfly/mayfly/keyspace/meter"

// EntryWork returns what the clients' writes in the last entry were charged.
func (m *Machine) EntryWork() meter.Work { return m.entryWork }

// LastWork returns what the command that has just finished was charged. It is for Client.Finished.
func (m *Machine) LastWork() meter.Work { return m.step.Meter().Used() }

// MaxForks is the most forks that postponed reads may hold.
const MaxForks = maxForks

// PostponedForks counts those that they hold.
func (m *Machine) PostponedForks() int { return int(m.postponedForks.Load()) }
