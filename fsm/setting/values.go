package setting

// Strategy is how the leader finds expired keys.
type Strategy string

// The expiry strategies.
const (
	Deadline Strategy = "deadline"
	Sample   Strategy = "sample"
	Lazy     Strategy = "lazy"
)

// Policy is a maxmemory-policy, under Redis's name.
type Policy string

// The eviction policies.
const (
	VolatileLRU    Policy = "volatile-lru"
	VolatileLFU    Policy = "volatile-lfu"
	VolatileRandom Policy = "volatile-random"
	VolatileTTL    Policy = "volatile-ttl"
	AllKeysLRU     Policy = "allkeys-lru"
	AllKeysLFU     Policy = "allkeys-lfu"
	AllKeysRandom  Policy = "allkeys-random"
	NoEviction     Policy = "noeviction"
)

// Scope is whose clients the commands about clients cover.
type Scope string

// The scopes.
const (
	NodeScope    Scope = "node"
	ClusterScope Scope = "cluster"
)

// Values holds every setting as one node sees it: its own, and a copy of the
// replicated ones. Once published it is never changed.
type Values struct {
	RequirePass      string
	ProtectedMode    bool
	RequestTimeoutMs int
	MaxCommandBytes  int
	QueryBufferBytes int
	ClientMemory     ClientMemory
	MaxClients       int
	IdleSeconds      int
	KeepAliveSeconds int
	ClientScope      Scope

	NormalOutput, ReplicaOutput, PubSubOutput OutputLimit

	SlowlogMicros   int
	SlowlogLen      int
	LatencyMs       int
	LatencyTracking bool
	Percentiles     Percentiles
	TrackingMaxKeys int
	ACLLogLen       int
	LogLevel        LogLevel

	Databases        int
	ShardedDatabases string
	Renames          Renames

	Strategy      Strategy
	Hz            int
	ExpireEffort  int
	ExpireWorkers int
	Events        Events

	MaxMemory       int64
	Policy          Policy
	Samples         int
	LFULogFactor    int
	LFUDecayMinutes int

	HashPackedEntries, HashPackedValue int
	SetPackedEntries, SetPackedValue   int
	SetIntEntries                      int
	ZSetPackedEntries, ZSetPackedValue int
	ListPackedSize, ListCompressDepth  int
	StreamNodeEntries, StreamNodeBytes int
	StreamIdmpSeconds, StreamIdmpCount int
	HLLSparseBytes                     int

	BloomErrorRate                float64
	BloomCapacity, BloomExpansion int

	CommandWorkLimit, TransactionWorkLimit, ScriptWorkLimit int
	ScriptMemoryLimit                                       int64

	inert [mostInert]string

	OnceTTLSeconds int
	OnceMaxBytes   int64
}
