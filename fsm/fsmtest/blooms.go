package fsmtest

import (
	"github.com/mayfly/mayfly/fsm/rdb"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/bloom"
)

func init() {
	layer := bloom.Layer{Capacity: 4, Rate: 0.01, BitsPerItem: 9.6, Probes: 7, Bytes: 8}
	header := rdb.AppendBloomHeader(nil, bloom.Shape{Expansion: 2, Layers: []bloom.Layer{layer}})
	register(family{
		name: "bloom", valueType: keyspace.Bloom.String(),
		words: map[string]word{
			"bloom-rate":   oneOf("0.5", "0.1", "0.01", "0.001", "1e-5"),
			"bloom-header": oneOf(string(header)),
		},
		rules: ownRules([]rule{
			{syntax: "BF.RESERVE <MBbloom--> <bloom-rate> <count> [EXPANSION (0|1|3)] [NONSCALING]", weight: 20},
			{syntax: "BF.ADD <MBbloom--> <value>", weight: 20},
			{syntax: "BF.MADD <MBbloom--> <value>...", weight: 20},
			{syntax: "BF.INSERT <MBbloom--> [CAPACITY <count>] [ERROR <bloom-rate>] [EXPANSION (1|2)] " +
				"[NOCREATE] [NONSCALING] ITEMS <value>..."},
			{syntax: "BF.EXISTS <MBbloom--> <value>"},
			{syntax: "BF.MEXISTS <MBbloom--> <value>..."},
			{syntax: "BF.CARD <MBbloom-->", weight: 4},
			{syntax: "BF.INFO <MBbloom--> [CAPACITY|SIZE|FILTERS|ITEMS|EXPANSION]", weight: 4},
			{syntax: "BF.DEBUG <MBbloom-->", weight: 4},
			{syntax: "BF.SCANDUMP <MBbloom--> (0|1|<int>)"},
			{syntax: "BF.LOADCHUNK <MBbloom--> (1 <bloom-header>|9 <value>|<int> <value>)"},
			{syntax: "DEL <MBbloom-->", weight: 20},
		}),
	})
}
