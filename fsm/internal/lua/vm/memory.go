package vm

import "slices"

// What objects count as, in bytes. The price list has those of tables.
const (
	valueBytes          = 16
	stringBytes         = 16
	cellBytes           = 24
	closureBytes        = 64
	libraryClosureBytes = 1024
	// A string of at most shortString bytes counts once for each reference to it.
	shortString = 64
	// largeBlock is the size past which Go allocates whole pages.
	largeBlock = 32 << 10
)

// memory bounds what a run holds.
//
// When Go's collector frees something differs from node to node, so it cannot decide. The run
// counts what it allocates instead. Each time that comes to a quarter of the limit, it takes a
// census: it walks all that the program can still reach, and counts that in place of the sum so
// far. The run fails if a census finds more than the limit, or if the count passes the limit by
// a quarter before the next.
type memory struct {
	// counted is the last census and all that has been allocated since.
	counted int
	// A census is due once counted passes nextCensus, and it may never pass ceiling.
	nextCensus, ceiling int
	// pinned is what the library functions under way hold where a census cannot see it.
	pinned int
	// named holds the objects that tostring has numbered, which stay for the whole run.
	named []Value
	// census numbers the latest. An object that it has counted carries the number.
	census uint32
}

func (mem *memory) start(limit int, atLevelOne bool) {
	*mem = memory{nextCensus: limit / 4, ceiling: limit + limit/4}
	if atLevelOne { // which never takes a census
		mem.nextCensus, mem.ceiling = limit, limit
	}
}

// Alloc charges for n bytes that are about to be allocated.
func (m *VM) Alloc(n int) {
	if uint(n) > uint(m.BytesLeft()) {
		m.outOfMemory()
	}
	m.memory.counted += n
	m.Charge(byteAllocated, n)
	if n > largeBlock {
		m.Charge(largeByteAllocated, n)
	}
}

// Pin keeps n allocated bytes in the count until the running library function returns.
func (m *VM) Pin(n int) { m.memory.pinned += n }

// Spare returns a copy of values that a library function is about to rearrange. Both copies, and
// what they refer to, stay in the count until it returns, whatever the Lua that it calls may drop.
func (m *VM) Spare(values []Value) []Value {
	if !m.AtLevelOne() {
		m.Alloc(2 * valueBytes * len(values))
		m.Pin(valueBytes * len(values))
		m.Push((&Table{items: values}).Value())
	}
	return slices.Clone(values)
}

// BytesLeft is how much may still be allocated at once.
func (m *VM) BytesLeft() int { return m.memory.ceiling - m.memory.counted }

// BytesCounted is what the run holds, and what it has dropped since the last census.
func (m *VM) BytesCounted() int { return m.memory.counted }

func (m *VM) outOfMemory() { m.Abort("%s", m.limits.OutOfMemory()) }

// checkMemory is called where all that the program holds is pinned or can be reached from the stack.
func (m *VM) checkMemory() {
	if m.memory.counted > m.memory.nextCensus {
		m.takeCensus()
	}
}

func (m *VM) takeCensus() {
	m.memory.census++
	c := census{number: m.memory.census, prices: m.prices, strings: map[identity]struct{}{}}
	// What lies above the top is dead, but a caller's registers may reach there again.
	clear(m.stack[m.top:m.highest])
	c.addAll(m.stack[:m.top])
	c.addAll(m.memory.named)
	c.addContent(m.Globals)
	for co := m.running; co != nil; co = co.resumer {
		c.add(co.Value())
	}
	for len(c.waiting) > 0 {
		v := c.waiting[len(c.waiting)-1]
		c.waiting = c.waiting[:len(c.waiting)-1]
		if t := v.AsTable(); t != nil {
			c.addContent(t)
		} else if co := v.AsCoroutine(); co != nil {
			c.addAll(co.idle.stack[:co.idle.highest])
		} else {
			c.addAll(v.AsFunction().captures)
		}
	}
	m.Charge(ValueMoved, m.highest+c.values)
	m.Charge(objectCounted, c.objects)
	m.memory.counted = c.bytes + m.memory.pinned + m.prices.fieldBytes*len(m.memory.named)
	m.memory.nextCensus = m.memory.counted + m.limits.Bytes/4
	if m.memory.counted > m.limits.Bytes {
		m.outOfMemory()
	}
}

// census adds up the objects that can be reached.
type census struct {
	number uint32
	prices *priceList
	// waiting holds the tables, closures and coroutines whose content is yet to be counted.
	waiting []Value
	// strings holds the long strings that have been counted. Two have the same address only if the
	// program made them as one, so the count is the same on every node.
	strings map[identity]struct{}

	bytes, values, objects int
}

func (c *census) addAll(values []Value) {
	for _, v := range values {
		c.add(v)
	}
}

func (c *census) addContent(t *Table) {
	c.bytes += c.prices.tableBytes + c.prices.itemBytes*len(t.items) + c.prices.fieldBytes*len(t.fields)
	if t.Meta != nil {
		c.add(t.Meta.Value())
	}
	c.addAll(t.items)
	for _, f := range t.fields {
		c.add(f.key)
		c.add(f.value)
	}
}

// add passes over libraries and their functions, which other VMs share.
func (c *census) add(v Value) {
	c.values++
	switch t, fn := v.AsTable(), v.AsFunction(); {
	case v.has(stringTag):
		c.addString(v)
	case v.has(cellTag) && c.first(&v.cell().census):
		c.bytes += cellBytes
		c.add(v.cell().content)
	case v.has(coroutineTag) && c.first(&v.AsCoroutine().census):
		c.bytes += coroutineBytes + v.AsCoroutine().bytes
		c.waiting = append(c.waiting, v)
	case t != nil && !t.readOnly && c.first(&t.census):
		c.waiting = append(c.waiting, v)
	case fn != nil && fn.code != nil && c.first(&fn.census):
		c.bytes += closureBytes + valueBytes*len(fn.captures)
		if l := fn.program.loaded; l != nil && c.first(&l.census) {
			c.bytes += l.bytes
		}
		c.waiting = append(c.waiting, v)
	case fn != nil && fn.code == nil && fn.captures != nil && c.first(&fn.census):
		c.bytes += libraryClosureBytes
		c.waiting = append(c.waiting, v)
	}
}

// first marks an object, and reports whether it was unmarked.
func (c *census) first(mark *uint32) bool {
	if *mark == c.number {
		return false
	}
	*mark = c.number
	c.objects++
	return true
}

func (c *census) addString(v Value) {
	if v.length() > shortString {
		c.objects += 2
		if _, counted := c.strings[v.identity()]; counted {
			return
		}
		c.strings[v.identity()] = struct{}{}
	}
	c.bytes += v.length()
}
