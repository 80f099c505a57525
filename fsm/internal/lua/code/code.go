// Package code is the form of compiled Lua: what package compile writes and
// package vm runs.
package code

import (
	"cmp"
	"slices"
)

// Registers is how many registers an instruction can name.
const Registers = 256

// Instruction is an operation and its operands. A, B and C are mostly registers.
type Instruction struct {
	Op      Op
	A, B, C uint8
	// N is an index, a count, or where a jump goes.
	N int32
}

// Op is an operation. Below, A, B and C stand for the registers that they name,
// b and c for the operands themselves, and K for the chunk's constants.
type Op uint8

// The operations.
const (
	Move         Op = iota // A = B
	LoadConstant           // A = K[N]
	LoadNil                // N registers from A = nil
	LoadBool               // A = (b is 1), then skip c instructions
	LoadDots               // N registers from A = the extra arguments
	CountDots              // A.n = the number of extra arguments

	// A variable that is both captured and assigned lives in a cell, which its
	// register and its closures share. Other captured variables are copied.
	NewCell        // A = a cell that holds A
	GetCell        // A = what cell B holds
	SetCell        // what cell B holds = A
	GetCapture     // A = capture b
	GetCaptureCell // A = what the cell in capture b holds
	SetCaptureCell // what the cell in capture b holds = A
	NewClosure     // A = a closure of the chunk's function N

	GetGlobal // A = _G[K[N]]
	SetGlobal // _G[K[N]] = A
	GetIndex  // A = B[C]
	GetField  // A = B[K[N]], a string
	GetMethod // A, A+1 = B[K[N]], B
	SetIndex  // B[C] = A
	SetField  // B[K[N]] = A, a string
	NewTable  // A = a table with N items, all nil, and room for b fields
	SetItems  // items of A from index N = the b registers after A, or all up to the top if c is 1

	Add // A = B + C, and so on
	Subtract
	Multiply
	Divide
	Modulo
	Power
	AddConstant // A = B + K[N], a number, and so on
	SubtractConstant
	MultiplyConstant
	DivideConstant
	ModuloConstant
	PowerConstant
	Negate // A = -B
	Not    // A = not B
	Length // A = #B
	Concat // A = the c registers from B, joined

	// A conditional jump goes to N if its test gives a, as 0 or 1.
	Jump
	JumpIf                // B is true
	JumpIfEqual           // B == C
	JumpIfLess            // B < C
	JumpIfAtMost          // B <= C
	JumpIfEqualConstant   // B == K[c]
	JumpIfLessConstant    // B < K[c], a number, and so on
	JumpIfAtMostConstant  // B <= K[c]
	JumpIfGreaterConstant // B > K[c]
	JumpIfAtLeastConstant // B >= K[c]

	// A loop keeps its state in three registers from A, and its variables after them.
	ForPrepare // check the bounds and go to N
	ForLoop    // take a step, and go to N unless past the limit
	ForCall    // call the iterator for N results
	ForNext    // go to N unless the first is nil

	// The function is in A and its b arguments follow. If c is 1, they go up to the top instead.
	Call     // N registers from A = the results
	TailCall // the same, in place of this function. A Return follows, for a callee that is not Lua's.
	Return   // return N registers from A
)

// All, as a count N, means as many values as there are. An instruction that gives
// them sets the top to their end, and the one that takes them reads it.
const All = -1

// Chunk is a compiled source. It never changes.
type Chunk struct {
	// Functions ends with the main one.
	Functions []Function
	Constants []Constant
	// Code holds every function's instructions, and Lines the line of each.
	Code  []Instruction
	Lines []int32
	// Names is in order of instruction.
	Names []Name
}

// Function is a function's place in the code, and what a call of it needs.
type Function struct {
	Start                 int32
	Parameters, Registers uint8
	Variadic              bool
	Captures              []Capture
}

// Capture tells where a new closure finds a variable: in a register of the function
// that makes it, or among that function's own captures.
type Capture struct {
	InRegister bool
	Index      uint8
}

// Constant is a string or a number.
type Constant struct {
	Text     string
	Number   float64
	IsNumber bool
}

// Role is what a name in the source stood for.
type Role uint8

// The roles.
const (
	Local Role = iota
	Upvalue
	Global
	Field
	Method
)

func (r Role) String() string { return [...]string{"local", "upvalue", "global", "field", "method"}[r] }

// Name says, for errors, where the value that an instruction finds in a register came from.
type Name struct {
	Text     string
	At       int32
	Register uint8
	Role     Role
}

// Name returns the name of an instruction's operand, if it has one.
func (c *Chunk) Name(at int, register uint8) (Name, bool) {
	i, _ := slices.BinarySearchFunc(c.Names, at, func(n Name, at int) int { return cmp.Compare(int(n.At), at) })
	for ; i < len(c.Names) && int(c.Names[i].At) == at; i++ {
		if c.Names[i].Register == register {
			return c.Names[i], true
		}
	}
	return Name{}, false
}

// Bytes is about how much memory the chunk holds, beside its source.
func (c *Chunk) Bytes() int {
	n := 128 + 32*len(c.Functions) + 32*len(c.Constants) + 12*len(c.Code) + 24*len(c.Names)
	for _, f := range c.Functions {
		n += 2 * len(f.Captures)
	}
	for _, constant := range c.Constants {
		n += len(constant.Text)
	}
	return n
}
