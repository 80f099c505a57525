package mirror

// maxNamed bounds the keys of which the mirror remembers that it has named them.
const maxNamed = 100_000

// skip leaves out a JSON document or a Bloom filter. The target must not keep what the key held before.
func (r *round) skip(k key, p piece) {
	if p.first && p.db < r.target.databases {
		r.target.add(p.db, "unlink", p.name)
	}
	if r.named[k] {
		return
	}
	if r.named == nil || len(r.named) >= maxNamed {
		r.named = map[key]bool{}
	}
	r.named[k] = true
	r.report("skipped key %.80q in database %d: it is a JSON document or a Bloom filter", p.name, p.db)
}
