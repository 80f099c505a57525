package hll

import (
	"github.com/mayfly/mayfly/fsm/internal/data/strs"
	"github.com/mayfly/mayfly/keyspace"
	"github.com/mayfly/mayfly/keyspace/meter"
)

// editor raises the registers of one value. A sparse value may turn out to be
// corrupt halfway, so it is edited as a copy and a failure changes nothing. A
// dense one cannot fail, and is edited in place.
type editor struct {
	entry  keyspace.Entry
	header header
	// sparse has no value once the entry is dense.
	sparse       sparse
	maxSparseLen int
}

// newEditor takes an entry from Call.Edit, and hll-sparse-max-bytes.
func newEditor(e keyspace.Entry, sparseBytes int) (editor, error) {
	h, err := readHeader(e)
	ed := editor{entry: e, header: h, maxSparseLen: min(sparseBytes, maxSparseLen)}
	if err != nil || h.dense() {
		return ed, err
	}
	n := strs.Len(e)
	if n > maxSparseLen {
		return ed, errCorrupt
	}
	const roomToGrow = 16
	ed.sparse.value = strs.AppendRange(make([]byte, 0, n+roomToGrow), e, 0, n)
	return ed, nil
}

// raise lifts a register to the rank, and reports whether it was lower.
func (ed *editor) raise(index int, rank uint8) (bool, error) {
	if !ed.header.dense() {
		ed.entry.Meter.ChargeEach(len(ed.sparse.value), meter.Step/2)
		switch result := ed.sparse.raise(index, rank, ed.maxSparseLen); result {
		case corrupt:
			return false, errCorrupt
		case unchanged, raised:
			return result == raised, nil
		}
		if err := ed.makeDense(); err != nil {
			return false, err
		}
	}
	return raiseDense(&ed.entry, index, rank)
}

// add reports whether the elements changed any register.
func (ed *editor) add(elements [][]byte) (changed bool, err error) {
	// Finding a sparse register takes a scan. Remembering what was offered
	// bounds the scans by the number of registers, however many elements repeat.
	const fewElements = 64
	var offered *registers
	if len(elements) > fewElements {
		offered = new(registers)
	}
	for _, element := range elements {
		ed.entry.Meter.Charge(meter.Visit)
		index, rank := locate(element)
		if offered != nil {
			if offered[index] >= rank {
				continue
			}
			offered[index] = rank
		}
		lower, err := ed.raise(index, rank)
		if err != nil {
			return false, err
		}
		changed = changed || lower
	}
	return changed, nil
}

// makeDense converts a value that is sparse.
func (ed *editor) makeDense() error {
	var r registers
	if err := r.mergeSparse(ed.sparse.value[headerLen:]); err != nil {
		return err
	}
	ed.replace(&r)
	return nil
}

// replace makes the value the dense form of the registers.
func (ed *editor) replace(r *registers) {
	ed.entry.Meter.Charge(2 * registersPrice)
	ed.header[formAt], ed.sparse = denseForm, sparse{}
	ed.entry.Packed, ed.entry.Object = r.denseValue(ed.header), nil
}

// finish returns the entry to store, with its cached count marked as stale.
func (ed *editor) finish() (keyspace.Entry, error) {
	if !ed.header.dense() {
		ed.sparse.value[staleAt] |= staleBit
		ed.entry.Packed, ed.entry.Object = ed.sparse.value, nil
		return ed.entry, nil
	}
	err := strs.WriteAt(&ed.entry, []byte{ed.header[staleAt] | staleBit}, staleAt)
	return ed.entry, err
}
