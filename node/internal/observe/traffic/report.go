package traffic

import (
	"cmp"
	"net"
	"slices"
	"strings"

	"github.com/mayfly/mayfly/node/internal/observe/sketch"
	"github.com/mayfly/mayfly/node/internal/observe/spell"
	"github.com/mayfly/mayfly/node/internal/session"
)

// Use is the load on a key or a family of keys, or that from a client. In a Report it is for each second.
type Use struct {
	Calls  float64 `json:"calls_per_s"`
	Reads  float64 `json:"reads_per_s"`
	Writes float64 `json:"writes_per_s"`
	// Misses are the reads that were answered with nothing.
	Misses   float64 `json:"misses_per_s"`
	BytesIn  float64 `json:"bytes_in_per_s"`
	BytesOut float64 `json:"bytes_out_per_s"`
}

// Add adds a multiple of another load.
func (u *Use) Add(other Use, times float64) {
	u.Calls += other.Calls * times
	u.Reads += other.Reads * times
	u.Writes += other.Writes * times
	u.Misses += other.Misses * times
	u.BytesIn += other.BytesIn * times
	u.BytesOut += other.BytesOut * times
}

// Row is the load on one thing. Name is bytes, since JSON would change a string that is not UTF-8.
type Row struct {
	Name []byte `json:"name"`
	Use
}

// Kind is what the rows of a list are about, and so how they are named.
type Kind string

// The kinds. Builds of different ages send each other these words.
const (
	// Keys and Families are named by a byte for the database, and then the key or its prefix.
	Keys     Kind = "keys"
	Families Kind = "families"
	// Clients are named by Client.ID, and Connections by their IDs in decimal.
	Clients     Kind = "clients"
	Connections Kind = "connections"
	// ClientKeys are named by a client's name, a separator and a key's name.
	ClientKeys Kind = "client_keys"
)

var kinds = []Kind{Keys, Families, Clients, Connections, ClientKeys}

// Report estimates the recent load, and is never changed. Each list has the most used first.
type Report struct {
	Total Use            `json:"total"`
	Lists map[Kind][]Row `json:"lists"`
	// Samples is how many commands the estimate rests on.
	Samples int `json:"samples"`
}

// weigher ranks by the greater of the shares of all reads and of all writes, so that neither crowds the other out.
func weigher(total *Use) func(*Use) float64 {
	return func(u *Use) float64 {
		return max(u.Reads/max(total.Reads, tiny), u.Writes/max(total.Writes, tiny), u.Calls/max(total.Calls, tiny))
	}
}

// tiny keeps a share of nothing from being a division by zero.
const tiny = 1e-9

// Sum adds up reports, and multiplies the result. It joins both the windows of one node and the nodes of a cluster.
func Sum(reports []*Report, times float64) *Report {
	sum := &Report{Lists: map[Kind][]Row{}}
	for _, r := range reports {
		sum.Total.Add(r.Total, times)
		sum.Samples += r.Samples
	}
	for _, kind := range kinds {
		table := sketch.New(len(reports)*rowsKept+1, weigher(&sum.Total))
		for _, r := range reports {
			for _, row := range r.Lists[kind] {
				table.At(row.Name).Add(row.Use, times)
			}
		}
		sum.Lists[kind] = heaviest(table)
	}
	return sum
}

// heaviest returns the rows that lead in writes and those that lead in all else, the most used first.
func heaviest(table *sketch.Table[Use]) (rows []Row) {
	taken := map[string]bool{}
	for _, weigh := range []func(*Use) float64{
		func(u *Use) float64 { return u.Writes },
		func(u *Use) float64 { return max(u.Reads, u.Calls-u.Writes) },
	} {
		for _, row := range table.HeaviestBy(rowsKept/2, weigh) {
			if !taken[row.Name] && weigh(row.Value) > 0 {
				taken[row.Name], rows = true, append(rows, Row{[]byte(row.Name), *row.Value})
			}
		}
	}
	slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(b.Calls, a.Calls) })
	return rows
}

// Client is the connections that agree in all that they say of themselves, and come from one host.
type Client struct {
	Name    string `json:"name"`
	User    string `json:"user"`
	Library string `json:"library"`
	Host    string `json:"host"`
}

// Spelled names have neither of these.
const (
	fieldSeparator = "\t"
	keySeparator   = "\n"
)

// labelBytes is how much is kept of each thing that a client says of itself.
const labelBytes = 64

// ClientOf returns the client that a connection is part of.
func ClientOf(c session.Identity) Client {
	label := func(raw string) string { return spell.Name(string(spell.AppendCut(nil, raw, labelBytes))) }
	host := "unix socket"
	if tcp, ok := c.Addr.(*net.TCPAddr); ok {
		host = tcp.IP.String()
	}
	return Client{label(c.Name), label(c.User), label(strings.TrimSpace(c.Library + " " + c.Revision)), host}
}

// ID is the client's name in a Report.
func (c Client) ID() string {
	return strings.Join([]string{c.Name, c.User, c.Library, c.Host}, fieldSeparator)
}

// Client is for a row of Clients or ClientKeys.
func (r Row) Client() Client {
	id, _, _ := strings.Cut(string(r.Name), keySeparator)
	fields := append(strings.Split(id, fieldSeparator), "", "", "")
	return Client{fields[0], fields[1], fields[2], fields[3]}
}

// KeyName returns the name in Keys of the key of a row of ClientKeys.
func (r Row) KeyName() string {
	_, key, _ := strings.Cut(string(r.Name), keySeparator)
	return key
}

// SplitKey takes apart a name of Keys or Families.
func SplitKey(name string) (db int, key string) {
	if name == "" {
		return 0, ""
	}
	return int(name[0]), name[1:]
}
