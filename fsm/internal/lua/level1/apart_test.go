package level1

import (
	"reflect"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

// CheckCompilingApart is for the tests outside the package, which can import the generator.
func CheckCompilingApart(t *testing.T, source string) {
	var protos [2]*lua.FunctionProto
	for i := range protos {
		r := &rewriter{constants: map[string]lua.LValue{}, chunk: "test", splitting: i == 1}
		var err error
		protos[i], err = r.compile(source)
		if err != nil {
			t.Fatal(err)
		}
		trim(protos[i])
		if r.splitting && len(r.apart) == 0 {
			t.Fatal("nothing was compiled apart")
		}
	}
	if !reflect.DeepEqual(protos[0], protos[1]) {
		t.Fatalf("the code differs for\n%s", source)
	}
}
