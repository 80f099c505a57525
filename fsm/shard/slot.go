// Package shard describes how keys are spread over shards: slots, the map, moves, and where a command belongs.
// It holds values and pure functions, which the state machine, the node and the tools share.
//
// A shard is one Raft group. The shard named main keeps the [Map]. Each shard's own [Standing] alone says which
// slots it serves, so a stale map costs a hop and never a wrong answer.
package shard

import "bytes"

// Slots is the number of slots, as in Redis Cluster.
const Slots = 16384

// Slot returns a key's slot: CRC16/XMODEM of the key, or of its tag if it has one. The tag is what lies between the
// first { and the next }, unless that is nothing.
func Slot(key []byte) int {
	if open := bytes.IndexByte(key, '{'); open >= 0 {
		if length := bytes.IndexByte(key[open+1:], '}'); length > 0 {
			key = key[open+1 : open+1+length]
		}
	}
	var crc uint16
	for _, b := range key {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^b]
	}
	return int(crc % Slots)
}

var crcTable = func() (table [256]uint16) {
	const polynomial = 0x1021
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			carry := crc >> 15
			crc = crc<<1 ^ carry*polynomial
		}
		table[i] = crc
	}
	return table
}()
