package setting_test

import (
	"fmt"

	"github.com/mayfly/mayfly/fsm/setting"
)

// Each layer overrules the defaults and the layers before it.
func ExampleResolve() {
	flags := map[string]string{"maxmemory": "1gb", "maxclients": "500"}
	configSet := map[string]string{"maxmemory": "100mb"}
	values, err := setting.Resolve(flags, configSet)
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println(values.MaxClients, values.Replicated().MaxMemory)
	// Output: 500 104857600
}

func ExampleSetting_Placeholder() {
	for _, name := range []string{"maxmemory", "request-timeout", "hz", "expire-strategy"} {
		s := setting.Find(name)
		fmt.Printf("--%s %s (unit %q, range %q)\n", s.Name, s.Placeholder(), s.Unit(), s.Range())
	}
	// Output:
	// --maxmemory SIZE (unit "bytes", range "0 or more")
	// --request-timeout MILLISECONDS (unit "milliseconds", range "10 to 3600000")
	// --hz N (unit "", range "1 to 500")
	// --expire-strategy deadline|sample|lazy (unit "", range "")
}
