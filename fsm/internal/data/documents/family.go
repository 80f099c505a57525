// Package documents holds the JSON commands.
//
// A command's reply follows the form of its path. JSONPath gives an array, with an item for each match
// and null where the match has the wrong type. A legacy path gives one value, or an error.
package documents

import (
	"github.com/mayfly/mayfly/fsm/command"
	"github.com/mayfly/mayfly/fsm/internal/engine"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/document"
)

const (
	reads   = command.Read
	shrinks = command.Write
	grows   = command.Write | command.Grows
)

func row(name string, arity int, flags command.Flags, run engine.Handler, summary string) engine.Command {
	return engine.Command{
		Name: name, Arity: arity, Flags: flags, Keys: command.FirstKey, Level: level.Two, Run: run, Summary: summary,
	}
}

func withKeys(keys command.Keys, c engine.Command) engine.Command {
	c.Keys = keys
	return c
}

// Family declares the commands.
var Family = &engine.Family{
	Group: command.JSON,
	Value: &engine.ValueType{
		Type: keyspace.JSON, Decode: document.Decode, Encoding: func(keyspace.Entry) string { return "raw" },
	},
	Commands: []engine.Command{
		row("json.set", -4, grows, set, "Stores a document, or a value inside one."),
		withKeys(command.Keys{First: 1, Last: -1, Step: 3},
			row("json.mset", -4, grows, mset, "Stores values in several documents at once.")),
		row("json.merge", 4, grows, merge, "Applies a merge patch to values."),
		row("json.del", -2, shrinks, del, "Removes values, or the whole document."),
		row("json.forget", -2, shrinks, del, "Does what JSON.DEL does."),
		row("json.clear", -2, shrinks, clearValues, "Empties arrays and objects, and sets numbers to zero."),

		row("json.get", -2, reads, get, "Returns values as JSON text."),
		withKeys(command.Keys{First: 1, Last: -2, Step: 1},
			row("json.mget", -3, reads, mget, "Returns the values at one path in several documents.")),
		row("json.resp", -2, reads, inProtocol, "Returns values as nested replies."),
		row("json.type", -2, reads, typeOf, "Returns the types of values."),
		row("json.objkeys", -2, reads, objectNames, "Returns the names in objects."),
		row("json.objlen", -2, reads, length(document.Object), "Counts the members of objects."),
		row("json.arrlen", -2, reads, length(document.Array), "Counts the elements of arrays."),
		row("json.strlen", -2, reads, length(document.String), "Counts the bytes of strings."),
		row("json.arrindex", -4, reads, arrayIndex, "Finds a value in arrays."),
		withKeys(command.SecondKey,
			row("json.debug|memory", -3, reads, memory, "Returns the bytes that values take.")),

		row("json.numincrby", 4, grows, calculate(addition), "Adds to numbers."),
		row("json.nummultby", 4, grows, calculate(multiplication), "Multiplies numbers."),
		row("json.numpowby", 4, grows, calculate(exponentiation), "Raises numbers to a power."),
		row("json.toggle", 3, grows, toggle, "Turns true into false, and false into true."),
		row("json.strappend", -3, grows, stringAppend, "Appends to strings."),
		row("json.arrappend", -4, grows, arrayAppend, "Appends values to arrays."),
		row("json.arrinsert", -5, grows, arrayInsert, "Inserts values into arrays."),
		row("json.arrpop", -2, shrinks, arrayPop, "Removes an element from arrays, and returns it."),
		row("json.arrtrim", 5, shrinks, arrayTrim, "Keeps only a range of the elements of arrays."),
	},
}
