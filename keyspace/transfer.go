package keyspace

// Entry writes a key and its entry as a snapshot does. The zero Entry is allowed, to stand for no key.
func (e *Encoder) Entry(key []byte, entry Entry) { saveEntry(e, key, &entry) }

// Entries returns a function that reads what Encoder.Entry wrote. Its results are valid until its next call, and
// only if the decoder has not failed. object reads what an Object's Encode wrote.
func (d *Decoder) Entries(object func(Type, *Decoder) (Object, error)) func() (key []byte, e Entry) {
	r := entryReader{d: d, object: object}
	return func() ([]byte, Entry) {
		e := r.next()
		return r.key, e
	}
}

// Cursor returns the cursor from which a scan begins with the key, in any keyspace with this seed.
func (k *Keyspace) Cursor(key []byte) uint64 { return k.hash(key) >> cursorShift }
