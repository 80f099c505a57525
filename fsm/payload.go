package fsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/mayfly/mayfly/fsm/internal/meta/control"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
)

// A payload is a version byte and then commands. Each is a byte of flags, a
// byte for the database, the user if flagged, a token and eight bytes of fingerprint
// if flagged (from level 2), a place if flagged (likewise), a count, and that many arguments.
// Counts and lengths are unsigned varints. The entry around it has the checksum.
const payloadVersion = 1

const (
	flagRESP3 = 1 << iota
	flagInTx
	flagNoTouch
	flagUser
	flagToken
	flagPlace
	flagsKnown = 1<<iota - 1
)

const fingerprintBytes = 8

var errPayload = errors.New("malformed command in the entry")

// AppendPayload encodes commands for the log. They will be applied as one step.
func AppendPayload(dst []byte, ops ...Op) []byte {
	// Go cannot interrupt a copy, so a large payload is neither regrown nor copied in one go.
	if size := len(dst) + mostPayloadBytes(ops); size > cap(dst) && size > resp.ChunkBytes {
		dst = resp.Append(make([]byte, 0, size), dst)
	}
	dst = append(dst, payloadVersion)
	for i := range ops {
		op := &ops[i]
		flags := flagIf(op.RESP3, flagRESP3) | flagIf(op.InTx, flagInTx) |
			flagIf(op.NoTouch, flagNoTouch) | flagIf(op.User != "", flagUser) | flagIf(op.Token != nil, flagToken) |
			flagIf(op.Place != shard.Unplaced, flagPlace)
		dst = append(dst, flags, byte(op.DB))
		if op.User != "" {
			dst = append(binary.AppendUvarint(dst, uint64(len(op.User))), op.User...)
		}
		if op.Token != nil {
			dst = append(binary.AppendUvarint(dst, uint64(len(op.Token))), op.Token...)
			dst = binary.LittleEndian.AppendUint64(dst, op.Fingerprint)
		}
		if op.Place != shard.Unplaced {
			dst = binary.AppendUvarint(dst, uint64(op.Place))
		}
		dst = binary.AppendUvarint(dst, uint64(len(op.Args)))
		for _, arg := range op.Args {
			dst = binary.AppendUvarint(dst, uint64(len(arg)))
			if len(arg) > resp.ChunkBytes {
				dst = resp.Append(dst, arg)
			} else {
				dst = append(dst, arg...)
			}
		}
	}
	return dst
}

// mostPayloadBytes is an upper bound on the length of the commands' payload.
func mostPayloadBytes(ops []Op) int {
	const flagsAndDB, length = 2, binary.MaxVarintLen32
	size := 1
	for i := range ops {
		size += flagsAndDB + length + len(ops[i].User) + 2*length
		if ops[i].Token != nil {
			size += length + len(ops[i].Token) + fingerprintBytes
		}
		for _, arg := range ops[i].Args {
			size += length + len(arg)
		}
	}
	return size
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func openPayload(payload []byte) ([]byte, error) {
	if len(payload) == 0 {
		return nil, nil
	}
	if payload[0] != payloadVersion {
		return nil, fmt.Errorf("entry has format version %d: it was written by a newer Mayfly; upgrade this node",
			payload[0])
	}
	return payload[1:], nil
}

// decodeOp reads one command into op, reusing its Args, and returns the rest.
func decodeOp(b []byte, op *Op) ([]byte, error) {
	if len(b) < 3 || b[0]&^flagsKnown != 0 {
		return nil, errPayload
	}
	flags := b[0]
	*op = Op{Args: op.Args[:0], DB: int(b[1]),
		RESP3: flags&flagRESP3 != 0, InTx: flags&flagInTx != 0, NoTouch: flags&flagNoTouch != 0}
	b = b[2:]
	if flags&flagUser != 0 {
		var user []byte
		user, b = cutField(b)
		op.User = string(user)
	}
	if flags&flagToken != 0 {
		op.Token, b = cutField(b)
		if len(b) < fingerprintBytes {
			return nil, errPayload
		}
		op.Fingerprint, b = binary.LittleEndian.Uint64(b), b[fingerprintBytes:]
	}
	if flags&flagPlace != 0 {
		place, n := binary.Uvarint(b)
		if n <= 0 {
			return nil, errPayload
		}
		op.Place, b = shard.Place(place), b[n:]
	}
	count, n := binary.Uvarint(b)
	if n <= 0 || count == 0 {
		return nil, errPayload
	}
	for b = b[n:]; count > 0; count-- {
		var arg []byte
		arg, b = cutField(b)
		if arg == nil {
			return nil, errPayload
		}
		op.Args = append(op.Args, arg)
	}
	return b, nil
}

// A PayloadDecoder reads one payload after another into the same memory.
type PayloadDecoder struct {
	ops  []Op
	args [][]byte
}

// Decode returns the commands of a payload from AppendPayload. They are valid until the next call, and their
// arguments point into the payload.
func (d *PayloadDecoder) Decode(payload []byte) ([]Op, error) {
	d.ops, d.args = d.ops[:0], d.args[:0]
	rest, err := openPayload(payload)
	for err == nil && len(rest) > 0 {
		// The arguments go behind those of the earlier commands, unless they are too many for the room there.
		const usualArgs = 8
		d.args = slices.Grow(d.args, usualArgs)
		op := Op{Args: d.args[len(d.args):]}
		rest, err = decodeOp(rest, &op)
		if len(op.Args) <= cap(d.args)-len(d.args) {
			d.args = d.args[:len(d.args)+len(op.Args)]
		}
		op.Args = slices.Clip(op.Args)
		d.ops = append(d.ops, op)
	}
	if err != nil {
		return nil, err
	}
	return d.ops, nil
}

// cutField returns nil for both if the field is cut short.
func cutField(b []byte) (field, rest []byte) {
	size, n := binary.Uvarint(b)
	if n <= 0 || size > uint64(len(b)-n) {
		return nil, nil
	}
	end := n + int(size)
	return b[n:end:end], b[end:]
}

// ExpireOp removes those of the keys that are dead when it is applied.
func ExpireOp(db int, keys [][]byte) Op {
	return Op{DB: db, Args: append([][]byte{[]byte(control.Expire)}, keys...)}
}

// LeaderSettingsOp records a leader's start-up values of the shared settings.
func LeaderSettingsOp(values map[string]string) Op { return settingsOp(control.LeaderSettings, values) }

// ConfigSetOp sets values, already checked, for the whole cluster. It replies OK.
func ConfigSetOp(values map[string]string) Op { return settingsOp(control.ConfigSet, values) }

// ConfigUnsetOp hands settings back to the nodes' start-up values, from level 2. It replies OK.
func ConfigUnsetOp(names []string) Op {
	args := [][]byte{[]byte(control.ConfigUnset)}
	for _, name := range names {
		args = append(args, []byte(name))
	}
	return Op{Args: args}
}

func settingsOp(name string, values map[string]string) Op {
	args := [][]byte{[]byte(name)}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		args = append(args, []byte(name), []byte(values[name]))
	}
	return Op{Args: args}
}
