package shard

// Main is the name of the shard that keeps the map, the shared state and the databases that are not sharded.
const Main = "main"

// Claim is what a shard says of its own slots. Moves happen one at a time, so of two claims to a slot the one with
// the higher version is right.
type Claim struct {
	// Version is twice the ID of the move that last changed the claim, plus one unless slots are sealed.
	Version uint32 `json:"version"`
	Served  Set    `json:"served"`
	// Sealed slots are served by nobody until their move is decided.
	Sealed Set `json:"sealed"`
}

// Held returns the slots of which this shard has the only whole copy, as far as it knows.
func (c *Claim) Held() Set { return c.Served.With(c.Sealed) }

// SettledVersion is the version of a claim once the move with the ID has been decided.
func SettledVersion(id uint32) uint32 { return 2*id + 1 }

// Verdict is the target's decision on a move. Nothing else decides it.
type Verdict struct {
	Move  uint32 `json:"move"`
	Owned bool   `json:"owned"`
	// Keys counts, by database, the keys that the target took.
	Keys map[int]int `json:"keys,omitempty"`
	// Failure is why a further attempt would be refused too. It is empty for an attempt that was only interrupted.
	Failure string `json:"failure,omitempty"`
}

// Standing is one shard's replicated knowledge of its place in the cluster. Once published it is never changed.
type Standing struct {
	Name string `json:"name"`
	// Group is the ID of the shard's Raft group. FormerGroup is the one that main knows, from "mayfly recover" until
	// main has confirmed the shard. Meanwhile it serves no slot, since it may have forgotten a move.
	Group       string `json:"group"`
	FormerGroup string `json:"former_group,omitempty"`
	Claim       Claim  `json:"claim"`
	// Map is the original on main, and a copy elsewhere.
	Map Map `json:"map"`
	// Edition numbers the state that main shares with the others: settings, users, scripts, functions and feeds.
	Edition uint64 `json:"edition"`
	// Databases are those that are sharded. It is set before the shard gives or takes a slot.
	Databases Set `json:"databases"`

	// Outgoing is the move for which slots are sealed, and Incoming the one whose keys are arriving.
	Outgoing *Move `json:"outgoing,omitempty"`
	Incoming *Move `json:"incoming,omitempty"`
	// Verdict is that of the latest move in which the shard had a part.
	Verdict Verdict `json:"verdict"`
	// Leftover slots may still have keys here, which are being dropped.
	Leftover Set `json:"leftover"`
}

// Alone returns the standing of a cluster of one shard.
func Alone() *Standing { return &Standing{Name: Main, Claim: Claim{Served: AllSlots()}} }

// IsMain reports whether the shard is main.
func (s *Standing) IsMain() bool { return s.Name == Main }

// Whole reports whether the shard has every key, so that no rule of sharding applies.
func (s *Standing) Whole() bool { return s.IsMain() && !s.Map.Spread }

// Admitted reports whether the shard has main's shared state, without which it serves nobody.
func (s *Standing) Admitted() bool { return s.IsMain() || s.Map.Epoch > 0 }

// BySlot reports whether a key's slot decides if it is served here.
func (s *Standing) BySlot(db int) bool { return !s.IsMain() || (s.Map.Spread && s.Databases.Has(db)) }

// Serves reports whether the key belongs to this shard now.
func (s *Standing) Serves(db int, key []byte) bool {
	return !s.BySlot(db) || (s.Databases.Has(db) && s.Claim.Served.Has(Slot(key)))
}

// Holds is Serves that includes sealed slots.
func (s *Standing) Holds(db int, key []byte) bool {
	return s.Serves(db, key) || (s.Databases.Has(db) && s.Claim.Sealed.Has(Slot(key)))
}
