package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText reads a file that a person saved, perhaps with a byte-order mark.
func readText(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	return data, err
}

// declareSecret adds a flag, and a second that reads its value from a file.
func declareSecret(f *flags, g *pflag.FlagSet, name, help string) *string {
	value := g.String(name, "", help)
	declareSecretFile(f, g, name)
	return value
}

func declareSecretFile(f *flags, g *pflag.FlagSet, name string) {
	path := g.String(name+"-file", "", "`file` that holds the value of --"+name+", and wins over it")
	f.finish = append(f.finish, func(all *pflag.FlagSet) error {
		if *path == "" {
			return nil
		}
		data, err := readText(*path)
		if err != nil {
			return fmt.Errorf("--%s-file: %w", name, err)
		}
		secret := strings.TrimRight(string(data), "\r\n")
		if secret == "" {
			return fmt.Errorf("--%s-file: %s is empty", name, *path)
		}
		f.noteOverruled(name, name+"-file")
		f.sources[name] = *path
		return all.Set(name, secret)
	})
}
