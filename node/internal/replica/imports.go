package replica

import "strings"

// Import is what monitoring says of an import that keeps other writes and backups out.
type Import struct {
	Name string `json:"name"`
	// Phase is the first word of its position. Those of "mayfly import" are loading, following and releasing.
	Phase string `json:"phase"`
	// Seconds is how long it has kept them out, and IdleSeconds how long it has been silent.
	Seconds     int64 `json:"seconds"`
	IdleSeconds int64 `json:"idle_seconds"`
}

// Import returns that import, or nil. It takes the state's lock, which Summary.Import does not.
func (r *Replica) Import() *Import {
	found := r.Machine.Import()
	if found == nil {
		return nil
	}
	now, phase := r.Cluster.Now(), "starting"
	if words := strings.FieldsFunc(found.Position, func(c rune) bool { return c == ' ' || c == '-' }); len(words) > 0 {
		phase = words[0]
	}
	return &Import{
		Name: found.Name, Phase: phase,
		Seconds: max(now-int64(found.Since), 0) / 1000, IdleSeconds: max(now-int64(found.LastStep), 0) / 1000,
	}
}
