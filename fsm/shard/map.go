package shard

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Limits, which are part of the log's meaning.
const (
	// MaxShards is the most shards that a cluster may have.
	MaxShards = 256
	// maxRetired is how many forgotten groups main remembers.
	maxRetired = 256
)

// Map lists the shards and the moves between them. Main's log changes it, through the methods below.
type Map struct {
	// Family is the ID of main's first Raft group, which names the whole cluster.
	Family string `json:"family"`
	// Epoch rises with each change. It is zero until a second shard has been admitted.
	Epoch uint32 `json:"epoch"`
	// Spread is set from the first move until main has every slot again. Databases are then the sharded ones.
	Spread    bool `json:"spread"`
	Databases Set  `json:"databases"`
	// Shards are in order of name, and between them have each slot once.
	Shards []Shard `json:"shards"`
	// Plan holds the moves still to be made. The first is in progress.
	Plan []Move `json:"plan,omitempty"`
	// Cancelled is set if the move in progress is not to be tried again.
	Cancelled bool `json:"cancelled,omitempty"`
	// Failure is why the latest plan was given up.
	Failure string `json:"failure,omitempty"`
	// Retired has the groups of forgotten shards, which may not come back.
	Retired []string `json:"retired,omitempty"`
}

// Shard is the map's record of one shard.
type Shard struct {
	Name  string `json:"name"`
	Group string `json:"group"`
	// Slots are its own as of Version, which is that of a Claim.
	Slots   Set    `json:"slots"`
	Version uint32 `json:"version"`
	// Peers are the peer addresses of its members.
	Peers []string `json:"peers"`
	// Lost is set while a forgotten shard's slots are being given away.
	Lost bool `json:"lost,omitempty"`
}

// Move takes whole slots from one shard to another.
type Move struct {
	// ID is the epoch at which this attempt began, or zero for a move that waits.
	ID    uint32 `json:"id"`
	From  string `json:"from"`
	To    string `json:"to"`
	Slots Set    `json:"slots"`
}

var validName = regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`)

// CheckName returns an error unless a shard may have the name.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("shard %.40q: a name has up to 32 lower-case letters, digits and hyphens, "+
			"and does not start with a hyphen", name)
	}
	return nil
}

// Clone returns a map that can be changed without changing this one.
func (m Map) Clone() Map {
	m.Shards, m.Plan, m.Retired = slices.Clone(m.Shards), slices.Clone(m.Plan), slices.Clone(m.Retired)
	return m
}

// Find returns the record with the name, or nil.
func (m *Map) Find(name string) *Shard {
	if i := slices.IndexFunc(m.Shards, func(s Shard) bool { return s.Name == name }); i >= 0 {
		return &m.Shards[i]
	}
	return nil
}

// IsLost reports whether the shard has been forgotten, or was never known.
func (m *Map) IsLost(name string) bool {
	s := m.Find(name)
	return s == nil || s.Lost
}

// Moving returns the move in progress, or nil.
func (m *Map) Moving() *Move {
	if len(m.Plan) == 0 {
		return nil
	}
	return &m.Plan[0]
}

// Introduction is what a shard tells main of itself.
type Introduction struct {
	Name        string   `json:"name"`
	Group       string   `json:"group"`
	FormerGroup string   `json:"former_group,omitempty"`
	Peers       []string `json:"peers"`
	Claim       Claim    `json:"claim"`
}

// News reports whether Admit would change the map, or refuse.
func (m *Map) News(in *Introduction) bool {
	s := m.Find(in.Name)
	if slices.Contains(m.Retired, in.Group) {
		return false
	}
	return s == nil || s.Group != in.Group || !slices.Equal(s.Peers, in.Peers) ||
		m.outdated(s, &in.Claim, in.FormerGroup)
}

// outdated reports whether a shard knows of a move that main does not, which takes a "mayfly recover" of main.
func (m *Map) outdated(s *Shard, claim *Claim, formerGroup string) bool {
	return m.Moving() == nil && formerGroup == "" && claim.Sealed.Empty() && claim.Version > s.Version &&
		claim.Served != s.Slots
}

// Admit adds a shard, or renews its record.
func (m *Map) Admit(in *Introduction) error {
	s := m.Find(in.Name)
	switch {
	case slices.Contains(m.Retired, in.Group):
		return fmt.Errorf("the shard %s has been forgotten: start its nodes with empty folders", in.Name)
	case s == nil && len(m.Shards) == MaxShards:
		return fmt.Errorf("a cluster may have at most %d shards", MaxShards)
	case s == nil:
		m.Shards = append(m.Shards, Shard{Name: in.Name, Group: in.Group})
		slices.SortFunc(m.Shards, func(a, b Shard) int { return strings.Compare(a.Name, b.Name) })
		s = m.Find(in.Name)
	case s.Group == in.Group:
	case s.Group == in.FormerGroup && !s.Lost:
		s.Group = in.Group
		m.giveUp("the shard " + in.Name + " was recovered")
	default:
		return fmt.Errorf("another shard is named %s: join its nodes, "+
			"or if they are lost run 'mayfly shards forget %[1]s'",
			in.Name)
	}
	s.Peers = in.Peers
	m.Epoch++
	if m.outdated(s, &in.Claim, in.FormerGroup) {
		m.Believe(in.Name, &in.Claim)
	}
	return nil
}

// Believe gives a shard the slots that it claims. Those that it has lost go to main, until another claims them.
func (m *Map) Believe(name string, claim *Claim) {
	s := m.Find(name)
	if s == nil || claim.Version <= s.Version {
		return
	}
	lost := s.Slots.Without(claim.Served)
	for i := range m.Shards {
		m.Shards[i].Slots = m.Shards[i].Slots.Without(claim.Served)
	}
	s.Slots, s.Version = claim.Served, claim.Version
	m.Find(Main).Slots = m.Find(Main).Slots.With(lost)
	m.Epoch = max(m.Epoch, claim.Version/2) + 1
	m.advance()
}

// Start begins a plan.
func (m *Map) Start(plan []Move) error {
	if m.Moving() != nil {
		return errors.New("slots are being moved already")
	}
	m.Plan, m.Failure = plan, ""
	m.Epoch++
	m.advance()
	return nil
}

// Cancel drops the moves that wait. The one in progress is still decided.
func (m *Map) Cancel() {
	m.Epoch++
	m.giveUp("it was cancelled")
}

func (m *Map) giveUp(why string) {
	if m.Moving() != nil {
		m.Plan, m.Cancelled, m.Failure = m.Plan[:1], true, why
	}
}

// Finish records the verdict on the move in progress, and begins the next move or attempt.
func (m *Map) Finish(v *Verdict) {
	move := m.Moving()
	if move == nil || move.ID != v.Move {
		return
	}
	m.Epoch++
	switch {
	case v.Owned:
		from, to := m.Find(move.From), m.Find(move.To)
		from.Slots, from.Version = from.Slots.Without(move.Slots), SettledVersion(move.ID)
		to.Slots, to.Version = to.Slots.With(move.Slots), SettledVersion(move.ID)
		m.Plan = m.Plan[1:]
	case v.Failure != "":
		m.Plan, m.Failure = nil, v.Failure
	case m.Cancelled:
		m.Plan = nil
	default:
		move.ID = 0
	}
	m.advance()
}

// Forget marks a shard as lost for good. It leaves the map once its slots have been given away.
func (m *Map) Forget(name string) error {
	s := m.Find(name)
	switch {
	case name == Main:
		return errors.New("main cannot be forgotten: if it has lost its majority, " +
			"run 'mayfly recover' on one of its nodes")
	case s == nil:
		return m.unknown(name)
	case !s.Lost:
		s.Lost = true
		m.Retired = append(m.Retired[max(len(m.Retired)+1-maxRetired, 0):], s.Group)
		m.giveUp("the shard " + name + " was forgotten")
	}
	m.Epoch++
	m.advance()
	return nil
}

// advance numbers the next move, after any change to the plan or the slots.
func (m *Map) advance() {
	if m.Moving() == nil {
		m.Plan, m.Cancelled = nil, false
		m.Shards = slices.DeleteFunc(m.Shards, func(s Shard) bool { return s.Lost && s.Slots.Empty() })
	} else if m.Plan[0].ID == 0 {
		m.Plan[0].ID = m.Epoch
	}
	m.Spread = m.Moving() != nil || m.Find(Main).Slots != AllSlots()
}

func (m *Map) unknown(name string) error {
	names := []string{Main}
	for _, s := range m.Shards {
		if s.Name != Main {
			names = append(names, s.Name)
		}
	}
	return fmt.Errorf("no shard is named %.40q: the shards are %s", name, strings.Join(names, ", "))
}
