package setting

// Replicated holds the settings that are equal on all nodes, which are the only
// ones that the state machine sees. Each field is also in Values, and its row in
// the table is marked Shared. Once published it is never changed.
type Replicated struct {
	Databases        int
	ShardedDatabases string
	Renames          Renames

	Strategy     Strategy
	Hz           int
	ExpireEffort int
	Events       Events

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

	OnceTTLSeconds int
	OnceMaxBytes   int64
}

// Replicated returns a copy of the replicated settings.
func (v *Values) Replicated() *Replicated {
	return &Replicated{
		Databases:         v.Databases,
		ShardedDatabases:  v.ShardedDatabases,
		Renames:           v.Renames,
		Strategy:          v.Strategy,
		Hz:                v.Hz,
		ExpireEffort:      v.ExpireEffort,
		Events:            v.Events,
		MaxMemory:         v.MaxMemory,
		Policy:            v.Policy,
		Samples:           v.Samples,
		LFULogFactor:      v.LFULogFactor,
		LFUDecayMinutes:   v.LFUDecayMinutes,
		HashPackedEntries: v.HashPackedEntries,
		HashPackedValue:   v.HashPackedValue,
		SetPackedEntries:  v.SetPackedEntries,
		SetPackedValue:    v.SetPackedValue,
		SetIntEntries:     v.SetIntEntries,
		ZSetPackedEntries: v.ZSetPackedEntries,
		ZSetPackedValue:   v.ZSetPackedValue,
		ListPackedSize:    v.ListPackedSize,
		ListCompressDepth: v.ListCompressDepth,
		StreamNodeEntries: v.StreamNodeEntries,
		StreamNodeBytes:   v.StreamNodeBytes,
		StreamIdmpSeconds: v.StreamIdmpSeconds,
		StreamIdmpCount:   v.StreamIdmpCount,
		HLLSparseBytes:    v.HLLSparseBytes,

		BloomErrorRate: v.BloomErrorRate,
		BloomCapacity:  v.BloomCapacity,
		BloomExpansion: v.BloomExpansion,

		CommandWorkLimit:     v.CommandWorkLimit,
		TransactionWorkLimit: v.TransactionWorkLimit,
		ScriptWorkLimit:      v.ScriptWorkLimit,
		ScriptMemoryLimit:    v.ScriptMemoryLimit,

		OnceTTLSeconds: v.OnceTTLSeconds,
		OnceMaxBytes:   v.OnceMaxBytes,
	}
}
