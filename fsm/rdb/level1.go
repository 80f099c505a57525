package rdb

// ReadPayloadAtLevelOne is ReadPayload for a log entry of level 1. It passes over a stream's Extras,
// and refuses a stream whose counters are off, a JSON document and a Bloom filter.
func ReadPayloadAtLevelOne(payload []byte, visit func(piece *Value, first bool) error) error {
	d := newDecoder(payloadInput(payload), payloadAllowance, visit)
	d.levelOne = true
	return d.payload()
}
