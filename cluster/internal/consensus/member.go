package consensus

import (
	"encoding/json"
	"slices"

	"github.com/hashicorp/raft"
)

// Member is the record that Raft's configuration keeps of a member.
//
// It is stored as JSON in Raft's address field, which the transport does not use, so it is replicated and outlives
// the member's process. The ID makes it unique, as Raft demands, when a wiped node returns at its old address.
type Member struct {
	ID          string `json:"id"`
	Name        string `json:"name"`
	Addr        string `json:"addr"`
	Level       uint32 `json:"level,omitempty"`
	ReadReplica bool   `json:"read_replica,omitempty"`
	// Barred marks a member that an operator is removing for good.
	Barred bool `json:"barred,omitempty"`
	// Voter is Raft's own to keep.
	Voter bool `json:"-"`
}

// Address encodes the record for Raft's address field.
func (m Member) Address() raft.ServerAddress {
	data, _ := json.Marshal(m) // strings and numbers cannot fail
	return raft.ServerAddress(data)
}

// MembersOf decodes the records in a configuration. The result is never nil.
func MembersOf(conf raft.Configuration) []Member {
	members := make([]Member, len(conf.Servers))
	for i, server := range conf.Servers {
		m := &members[i]
		_ = json.Unmarshal([]byte(server.Address), m) // the leader fills in a blank record
		m.ID, m.Voter = string(server.ID), server.Suffrage == raft.Voter
	}
	return members
}

// decodedMembers is a configuration with its records. It is never changed.
type decodedMembers struct {
	servers []raft.Server
	members []Member
}

// Members returns the latest configuration, committed or not, in a slice that the caller may change. It is asked for
// many times a second, and decoded only when it has changed.
func (n *Node) Members() []Member {
	if n.raft == nil {
		return nil
	}
	conf, last := n.raft.GetConfiguration().Configuration(), n.members.Load()
	if last == nil || !slices.Equal(last.servers, conf.Servers) {
		last = &decodedMembers{slices.Clone(conf.Servers), MembersOf(conf)}
		n.members.Store(last)
	}
	return slices.Clone(last.members)
}

// Member finds one record in the latest configuration. For a stranger it holds only the ID.
func (n *Node) Member(id string) (m Member, found bool) {
	for _, m := range n.Members() {
		if m.ID == id {
			return m, true
		}
	}
	return Member{ID: id}, false
}

// Voters returns the IDs of the voters in the latest configuration, in a slice that the caller may change.
func (n *Node) Voters() []string {
	servers := n.raft.GetConfiguration().Configuration().Servers
	voters := make([]string, 0, len(servers))
	for _, server := range servers {
		if server.Suffrage == raft.Voter {
			voters = append(voters, string(server.ID))
		}
	}
	return voters
}

// Quorum is the size of a majority of so many voters.
func Quorum(voters int) int { return voters/2 + 1 }
