package route

import (
	"bytes"
	"cmp"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/fsm/shard"
)

// answer is one shard's reply to a command over all keys.
type answer struct {
	holder *holder
	reply  []byte
}

// askAll answers the first op, which needs every slot: DBSIZE, KEYS, SCAN, RANDOMKEY, a flush, or a list of feeds.
//
// Each shard runs it only while its claim is the one that this node knows. Those claims add up to all slots, so the
// answers cover each slot once. If a move comes between, a read asks again. A flush asks only those that have changed.
func (r *round) askAll(u *unit) {
	flushed := map[string]uint32{}
	for {
		answers, awaited, err := r.askCover(u, flushed)
		if awaited != nil && err == nil && r.await(r.view, awaited, r.request.Deadline) {
			r.view = r.router.view.Load()
			continue
		}
		if awaited != nil {
			err = cmp.Or(err, downError(awaited.name))
		}
		if err != nil && len(flushed) > 0 {
			err = partialError(err)
		}
		var reply []byte
		if err == nil {
			reply, err = r.merge(u.spec.Name, answers)
		}
		r.steps[0], r.progressed = step{done: true, reply: reply}, true
		if err != nil {
			r.fail(0, 1, err)
		}
		return
	}
}

// askCover asks the shards once. It returns one that has not answered, if there is any.
func (r *round) askCover(u *unit, flushed map[string]uint32) (answers []answer, awaited *holder, err error) {
	cover, awaited := r.cover()
	if awaited != nil {
		return nil, awaited, nil
	}
	if u.spec.Name == "flushall" && !slices.Contains(cover, r.main) {
		cover = append(cover, r.main)
	}
	for _, h := range cover {
		if version, done := flushed[h.name]; !done || version != h.claim.Version {
			r.shareOf(h).add(r.request.Ops[:1], target{}, u, shard.AtVersion(h.claim.Version))
		}
	}
	shares := r.shares[:r.used]
	r.used = 0
	r.send(shares)
	for _, s := range shares {
		switch {
		case s.err != nil || len(s.result.marks) == 0:
			awaited, err = s.holder, cmp.Or(err, s.err)
		case s.result.marks[0].outcome != fsm.Succeeded:
			err = errorIn(s.result.reply(0))
		case u.writes:
			flushed[s.holder.name] = s.holder.claim.Version
		default:
			answers = append(answers, answer{s.holder, s.result.reply(0)})
		}
		s.release()
	}
	return answers, awaited, err
}

func (r *round) merge(name string, answers []answer) ([]byte, error) {
	var out resp.Writer
	switch {
	case name == "dbsize":
		var keys int64
		for _, a := range answers {
			keys += integerIn(a.reply)
		}
		out.Int64(keys)
	case name == "keys":
		var keys [][]byte
		for _, a := range answers {
			keys = append(keys, elements(a.reply)...)
		}
		writeArray(&out, keys)
	case name == "randomkey":
		found := slices.DeleteFunc(slices.Clone(answers), func(a answer) bool { return stringIn(a.reply) == nil })
		if len(found) == 0 {
			return answers[0].reply, nil
		}
		return found[rand.IntN(len(found))].reply, nil
	case name == "scan":
		return r.mergeScan(answers)
	case strings.HasSuffix(name, "feed|list"):
		writeArray(&out, r.mergeFeeds(answers))
	default:
		out.OK()
	}
	return out.Buf, nil
}

// mergeScan relies on one hash seed: all shards scan in one order. The step ends at the lowest of their cursors, and
// keys from there on come again in the next. So a cursor names no shard, and survives a move.
func (r *round) mergeScan(answers []answer) ([]byte, error) {
	var lowest uint64
	var keys, names [][]byte
	for _, a := range answers {
		pair := elements(a.reply)
		cursor, _ := strconv.ParseUint(string(stringIn(pair[0])), 10, 64) // a shard has written it
		if cursor != 0 && (lowest == 0 || cursor < lowest) {
			lowest = cursor
		}
		for _, key := range elements(pair[1]) {
			keys, names = append(keys, key), append(names, stringIn(key))
		}
	}
	cursors, ok := r.router.Machine.ScanCursors(names)
	if !ok {
		return nil, downError(r.self.name)
	}
	var below [][]byte
	for i, key := range keys {
		if lowest == 0 || cursors[i] < lowest {
			below = append(below, key)
		}
	}
	var out resp.Writer
	out.Array(2)
	out.BulkString(strconv.FormatUint(lowest, 10))
	writeArray(&out, below)
	return out.Buf, nil
}

// mergeFeeds takes each feed's description from the shard that has its stream, and so its counters.
func (r *round) mergeFeeds(answers []answer) (feeds [][]byte) {
	streamOf := func(feed []byte) []byte { return stringIn(elements(feed)[1]) }
	for _, a := range answers {
		for _, feed := range elements(a.reply) {
			if h, _ := r.ofSlot(shard.Slot(streamOf(feed))); h == a.holder {
				feeds = append(feeds, feed)
			}
		}
	}
	slices.SortFunc(feeds, func(a, b []byte) int { return bytes.Compare(streamOf(a), streamOf(b)) })
	return feeds
}
