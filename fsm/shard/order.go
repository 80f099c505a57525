package shard

// OrderKind says what an Order asks for. The names are in the log.
type OrderKind string

// The orders that any shard takes.
const (
	// Lead opens each term. It has the Name and Group of Shard.
	Lead OrderKind = "lead"
	// Adopt has main's Map, its hash Seed and its Edition, with the shared state as bytes if that has changed.
	Adopt OrderKind = "adopt"
	// Sweep drops some of the keys in leftover slots.
	Sweep OrderKind = "sweep"
)

// The orders that change main's map. Each replies OK, or an error for the operator.
const (
	// Admit has Shard.
	Admit OrderKind = "admit"
	// Confirm ends main's own recovery. It has the other shards' Claims, and the highest Edition among them.
	Confirm OrderKind = "confirm"
	// Rebalance and Cancel have nothing. Drain and Forget have the Name of Shard.
	Rebalance OrderKind = "rebalance"
	Drain     OrderKind = "drain"
	Forget    OrderKind = "forget"
	Cancel    OrderKind = "cancel"
	// Finish has the Verdict of the move in progress, which its source has settled.
	Finish OrderKind = "finish"
)

// The steps of a move. Each has the Move. The target replies OK to go on, TRYAGAIN to be asked again, or with its
// Verdict in JSON.
const (
	// Open has the sharded Databases.
	Open OrderKind = "open"
	// Chunk has its Number, from 1, and bytes. More is set if they go on in the next.
	Chunk OrderKind = "chunk"
	// Own has the Number of chunks, the seal's Time, the source's Edition, and the feeds' counters as bytes.
	Own OrderKind = "own"
	// Refuse may have a Verdict, for its Failure.
	Refuse OrderKind = "refuse"
	// Seal and Settle are for the source. Settle has the Verdict.
	Seal   OrderKind = "seal"
	Settle OrderKind = "settle"
)

// Order is one step of sharding, as it is put in a shard's log. Its kind says which fields it has.
type Order struct {
	Kind      OrderKind        `json:"kind"`
	Shard     Introduction     `json:"shard,omitzero"`
	Claims    map[string]Claim `json:"claims,omitzero"`
	Map       Map              `json:"map,omitzero"`
	Seed      uint64           `json:"seed,omitzero"`
	Edition   uint64           `json:"edition,omitzero"`
	Move      Move             `json:"move,omitzero"`
	Databases Set              `json:"databases,omitzero"`
	Number    int              `json:"number,omitzero"`
	More      bool             `json:"more,omitzero"`
	Time      int64            `json:"time,omitzero"`
	Verdict   Verdict          `json:"verdict,omitzero"`
}
