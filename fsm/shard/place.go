package shard

// Place is where a command's origin has decided that it belongs. It travels with the command, and the shard checks it
// against its own Standing, so that every replica refuses or runs the command alike. The numbers are in the log.
type Place uint32

// The places that are not a slot or a version.
const (
	// Unplaced is a command from a node that takes main for the only shard with slots, or one of a node's own.
	Unplaced Place = iota
	// Keyless may run on any shard, and may touch no key.
	Keyless
	// OnMain runs on main. It may change what the shards share, and touch the databases that are not sharded.
	OnMain
	// Spanning runs on a shard that serves all its keys, whatever their slots.
	Spanning

	firstSlot
	firstVersion = firstSlot + Slots
)

// InSlot is the place of a command whose keys are all in one slot.
func InSlot(slot int) Place { return firstSlot + Place(slot) }

// AtVersion is the place of one shard's part of a command over all keys. It runs only while the shard's Claim has
// that version, so its origin knows which slots the answer covers.
func AtVersion(version uint32) Place { return firstVersion + Place(version) }

// Slot returns the slot of a place from InSlot.
func (p Place) Slot() (slot int, ok bool) {
	return int(p) - int(firstSlot), p >= firstSlot && p < firstVersion
}
