package fsm_test

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/mayfly/mayfly/fsm"
	"github.com/mayfly/mayfly/fsm/fsmtest"
	"github.com/mayfly/mayfly/fsm/level"
	"github.com/mayfly/mayfly/fsm/resp"
	"github.com/mayfly/mayfly/keyspace/meter"
)

const workCasesFile = "testdata/work.txt"

// workCase is a line of workCasesFile.
type workCase struct {
	line   int
	pinned meter.Work
	text   string
}

func readWorkCases(t testing.TB) (lines []string, cases []workCase) {
	content, err := os.ReadFile(workCasesFile)
	if err != nil {
		t.Fatal(err)
	}
	lines = strings.Split(string(content), "\n")
	for i, line := range lines {
		if line == "" || line[0] == '#' {
			continue
		}
		number, text, _ := strings.Cut(line, " ")
		pinned, err := strconv.ParseInt(number, 10, 64)
		if err != nil {
			t.Fatalf("%s:%d: %v", workCasesFile, i+1, err)
		}
		cases = append(cases, workCase{i, meter.Work(pinned), text})
	}
	return lines, cases
}

// largeValues makes the keys that the cases use, beside key:0 to key:n-1. An "other" value shares
// half of its members with the first, and a "small" one is packed.
var largeValues = []string{
	"SET string {text}",
	"SET blob x; SETRANGE blob 0 {text}",
	"PFADD hll {members}",
	"RPUSH list {numbers}",
	"SADD set {members}",
	"SADD other-set {others}",
	"SADD small-set {few}",
	"HSETEX hash EX 100000 FIELDS {n} {pairs}",
	"HSET small-hash {few}",
	"ZADD zset {scored}",
	"ZUNIONSTORE other-zset 1 other-set",
	"ZADD small-zset {few}",
	"GEOADD geo {places}",
	"JSON.SET doc $ {document}",
	"BF.MADD filter {members}",
}

// workRig is a machine that holds values of n elements, and tells what each command is charged.
type workRig struct {
	*rig
	n        int
	words    map[string][][]byte
	out      resp.Writer
	snapshot []byte

	charged  meter.Work
	outcomes []fsm.Outcome
}

func newWorkRig(t testing.TB, n int) *workRig {
	w := &workRig{rig: newRig(t), n: n, words: map[string][][]byte{}}
	w.machine = fsm.New(fsm.Options{Observer: w})
	w.defineWords()
	return w
}

// defineWords gives the words in braces their meaning.
func (w *workRig) defineWords() {
	list := func(name string, n int, format func(i int) string) {
		for i := range n {
			w.words[name] = append(w.words[name], bytes.Fields([]byte(format(i)))...)
		}
	}
	word := func(name, text string) { w.words[name] = [][]byte{[]byte(text)} }
	shuffled := func(i int) int { return i * 7919 % w.n }
	list("{keys}", w.n, func(i int) string { return fmt.Sprint("key:", i) })
	list("{members}", w.n, func(i int) string { return fmt.Sprint("member:", i) })
	list("{others}", w.n, func(i int) string { return fmt.Sprint("member:", i+w.n/2) })
	list("{numbers}", w.n, func(i int) string { return fmt.Sprint(shuffled(i)) })
	list("{few}", 120, func(i int) string { return fmt.Sprint(i) })
	list("{ids}", w.n, func(i int) string { return fmt.Sprint(i + 1) })
	list("{pairs}", w.n, func(i int) string { return fmt.Sprintf("member:%d %d", i, i) })
	list("{scored}", w.n, func(i int) string { return fmt.Sprintf("%d.25 member:%d", shuffled(i), i) })
	list("{tiny}", w.n/100, func(i int) string { return fmt.Sprintf("%de-322 member:%d", i+1, i) })
	list("{places}", w.n, func(i int) string { return fmt.Sprintf("10.%d 10.%d member:%d", i, shuffled(i), i) })
	list("{increments}", w.n, func(i int) string { return fmt.Sprint("INCRBY u8 ", i%4000, " 1") })
	list("{gets}", w.n, func(i int) string { return fmt.Sprint("GET u8 ", i) })
	var text []byte
	for i := uint64(1); len(text) < 64*w.n; i++ {
		text = strconv.AppendUint(text, i*0x9e3779b97f4a7c15, 36)
	}
	word("{text}", string(text[:64*w.n]))
	word("{short}", string(text[:min(w.n, 10_000)]))
	word("{as}", strings.Repeat("a", w.n))
	word("{bytes}", strconv.Itoa(64*w.n))
	word("{n}", strconv.Itoa(w.n))
	word("-{n}", strconv.Itoa(-w.n))
	word("{half}", strconv.Itoa(w.n/2))
	word("{chunk}", strconv.Itoa(64*w.n+1))

	members := func(format string) string {
		var text []byte
		for i := range w.n {
			text = append(append(text, ','), strings.ReplaceAll(format, "#", strconv.Itoa(i))...)
		}
		return strings.TrimPrefix(string(text), ",")
	}
	object, zeros := "{"+members(`"member:#":#`)+"}", "["+members("0")+"]"
	word("{object}", object)
	word("{zeros}", zeros)
	word("{repeats}", "{"+members(`"#":0,"#":1`)+"}")
	word("{floats}", "["+members("#.10e-7")+"]")
	word("{nested}", strings.Repeat(`{"a":0,"a":`, 100)+zeros+strings.Repeat("}", 100))
	items := members(`{"n":#,"name":"member:#","on":true,"tags":[1,2]}`)
	word("{document}", `{"items":[`+items+`],"byName":`+object+"}")
}

// fill stores the large values, and remembers them for reset.
func (w *workRig) fill() *workRig {
	w.do(strings.Join(largeValues, ";"))
	for i := range w.n {
		w.commit(op("SET", fmt.Sprint("key:", i), "v"), op("XADD", "stream", fmt.Sprint(i+1), "field", "value"))
	}
	w.do("XGROUP CREATE stream group 0; XREADGROUP GROUP group reader STREAMS stream >")
	timed := w.parse("HSETEX timed EX 100000 FIELDS {n} {pairs}")
	timed.DB = 1
	w.commit(timed)
	w.snapshot = w.save(w.machine.Freeze())
	return w
}

func (w *workRig) reset() {
	w.now = epoch + 1000
	w.check(w.machine.Restore(bytes.NewReader(w.snapshot)))
}

// Publish leaves out the message, which would take longer to format than to send.
func (w *workRig) Publish(channel, _ []byte, _ bool) int {
	w.events = append(w.events, string(channel))
	return 1
}

func (w *workRig) Finished(_ int, outcome fsm.Outcome) {
	w.charged, w.outcomes = w.machine.LastWork(), append(w.outcomes, outcome)
}

func (w *workRig) parse(command string) (o fsm.Op) {
	for word := range strings.FieldsSeq(command) {
		if words, defined := w.words[word]; defined {
			o.Args = append(o.Args, words...)
		} else if word == "{reply}" {
			o.Args = append(o.Args, []byte(w.reply().Text))
		} else {
			o.Args = append(o.Args, []byte(word))
		}
	}
	switch string(o.Args[0]) {
	case "CONFIG":
		return fsm.ConfigSetOp(map[string]string{string(o.Args[1]): string(o.Args[2])})
	case "WATCH":
		return fsm.WatchOp("watch", 0, o.Args[1:])
	}
	return o
}

// entry returns an entry of which this node is the origin, 2 ms after the last.
func (w *workRig) entry(ops ...fsm.Op) *fsm.Entry {
	w.now += 2
	w.out.Truncate(0)
	w.outcomes, w.events = w.outcomes[:0], nil
	part := fsm.Part{Payload: fsm.AppendPayload(nil, ops...), Client: w, Out: &w.out}
	return &fsm.Entry{Level: level.Newest, Time: w.now, Seed: 1, Parts: []fsm.Part{part}}
}

func (w *workRig) commit(ops ...fsm.Op) { w.check(w.machine.Apply(w.entry(ops...))) }

func (w *workRig) reply() fsmtest.Reply {
	reply, err := fsmtest.ReadReply(bufio.NewReader(bytes.NewReader(w.out.Buf)))
	w.check(err)
	return reply
}

func (w *workRig) mustHaveSucceeded(command string) {
	w.t.Helper()
	if w.outcomes[0] != fsm.Succeeded {
		w.t.Fatalf("%s: %s", command, w.reply())
	}
}

// prepare runs all commands but the last, which it returns.
func (w *workRig) prepare(commands string) fsm.Op {
	w.t.Helper()
	list := strings.Split(commands, ";")
	for _, command := range list[:len(list)-1] {
		w.commit(w.parse(command))
		w.mustHaveSucceeded(command)
	}
	return w.parse(list[len(list)-1])
}

// do runs commands that must succeed, and returns the last one's charge.
func (w *workRig) do(commands string) meter.Work {
	w.t.Helper()
	w.commit(w.prepare(commands))
	w.mustHaveSucceeded(commands)
	return w.charged
}

func lastCommand(commands string) string { return commands[strings.LastIndex(commands, ";")+1:] }
