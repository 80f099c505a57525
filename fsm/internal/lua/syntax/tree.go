// Package syntax reads Lua 5.1 source into a tree in which every name is resolved
// to its variable. Its time and memory are linear in the source, and its depth is
// bounded.
package syntax

// Variable is a local variable or a parameter.
type Variable struct {
	Name  string
	Owner *Function
	// Captured is set if an inner function uses it, and Assigned if anything but
	// its declaration gives it a value.
	Captured, Assigned bool
	// Register is for the compiler to set.
	Register int
	used     bool
}

// Function is the body of a function, or a whole chunk.
type Function struct {
	Parameters []*Variable
	Variadic   bool
	// Arg is the table of extra arguments that Lua 5.1 gives a variadic function
	// under the name arg, if the function uses that name. It holds nil if UsesDots.
	Arg      *Variable
	UsesDots bool
	// Captures are the variables of outer functions that it or an inner one uses.
	Captures []*Variable
	Body     []Statement
	Line     int

	outer *Function
	// scope is how many variables were in scope outside it.
	scope, loops int
}

// Kind tells expressions apart.
type Kind uint8

// The kinds of expression, each with the fields that it uses.
const (
	Nil Kind = iota
	True
	False
	Number // Number
	String // Text
	Dots
	Local   // Variable, which may be an outer function's
	Global  // Text
	Index   // Left[Right]
	Call    // Left(List)
	Method  // Left:Text(List)
	Closure // Function
	Table   // List, of values and Pairs
	Pair    // [Left] = Right, in a Table
	Single  // (Left), where that is a call or the dots
	Concat  // List
	Not     // Left
	Negate  // Left
	Length  // Left

	// The rest have Left and Right.
	And
	Or
	Add
	Subtract
	Multiply
	Divide
	Modulo
	Power
	Equal
	NotEqual
	Less
	LessOrEqual
	Greater
	GreaterOrEqual
)

// Expression is a node of any Kind.
type Expression struct {
	Kind Kind
	// Line is the one that an error in its own operation reports.
	Line        int32
	Left, Right *Expression
	List        []*Expression
	Text        string
	Number      float64
	Variable    *Variable
	Function    *Function
}

// Multiple reports whether the expression may have any number of values.
func (e *Expression) Multiple() bool { return e.Kind == Call || e.Kind == Method || e.Kind == Dots }

// Statement is one of the types below, or an *Expression that is a call.
type Statement interface{ statement() }

// The statements. A Line is the one that an error in the statement itself reports.
type (
	// Declare is "local".
	Declare struct {
		Variables []*Variable
		Values    []*Expression
	}
	// Assign also stands for a function statement.
	Assign struct {
		Targets, Values []*Expression
		Line            int32
	}
	// Do is a block.
	Do struct{ Body []Statement }
	// If runs the body of the first condition that holds. One more body is the else.
	If struct {
		Conditions []*Expression
		Bodies     [][]Statement
	}
	// While tests before its body.
	While struct {
		Condition *Expression
		Body      []Statement
	}
	// Repeat tests after its body, and sees the body's variables.
	Repeat struct {
		Condition *Expression
		Body      []Statement
	}
	// For is the numeric loop, whose Values are start, limit and step, or the generic one.
	For struct {
		Numeric   bool
		Variables []*Variable
		Values    []*Expression
		Body      []Statement
		Line      int32
	}
	// Return ends its function.
	Return struct{ Values []*Expression }
	// Break ends the innermost loop.
	Break struct{}
)

func (*Expression) statement() {}
func (*Declare) statement()    {}
func (*Assign) statement()     {}
func (*Do) statement()         {}
func (*If) statement()         {}
func (*While) statement()      {}
func (*Repeat) statement()     {}
func (*For) statement()        {}
func (*Return) statement()     {}
func (*Break) statement()      {}
