package rdb

import (
	"bufio"
	"bytes"
	"fmt"
	"strings"
	"testing"
)

// These bytes are built from the formats' description, not by the writer.
const (
	jsonID  = "\x81\x45\xe2\x52\x38\xdf\x91\x2c\x03"
	bloomID = "\x81\x30\x16\xe5\xa2\x89\xbe\xf8\x04"
	// A filter with three items, one layer, the options 5 and the expansion 2
	bloomStart = bloomID + "\x02\x03\x02\x01\x02\x05\x02\x02"
	// A layer for four items, with the rate 0.25, two probes, 3 bits an item, and 64 bits
	layerStart = "\x02\x04" + "\x04\x00\x00\x00\x00\x00\x00\xd0\x3f" + "\x02\x02" +
		"\x04\x00\x00\x00\x00\x00\x00\x08\x40" + "\x02\x40\x40\x02\x00"
)

func TestModuleValuesAreWrittenAsTheyAreRead(t *testing.T) {
	for value, want := range map[string]string{
		jsonID + "\x05\x07[1,2.0]\x00":                           "ReJSON-RL [1,2.0],",
		bloomStart + layerStart + "\x05\x08the bits\x02\x03\x00": "MBbloom-- the bits,",
	} {
		got, err := list(unchecked("REDIS0012", "\x07\x01k"+value))
		if err != nil || got.lines["0 k@0"] != want {
			t.Fatalf("got %q, %v; want %q", got.lines, err, want)
		}
		if payload := got.payloads[0]; string(payload[1:len(payload)-footerBytes]) != value {
			t.Errorf("wrote %q, want %q", payload, value)
		}
	}
}

// Redis compresses a text item if it can, and writes one that spells an integer as that integer.
func TestTextItemsAreReadInEveryForm(t *testing.T) {
	const twoLayers = bloomID + "\x02\x06\x02\x02\x02\x05\x02\x02" +
		layerStart + "\x05\xc3\x04\x08\x00x\xa0\x00\x02\x03" +
		layerStart + "\x05\xc2\x4e\x61\xbc\x00\x02\x03\x00"
	for value, want := range map[string]string{
		jsonID + "\x05\xc0\x07\x00":                  "ReJSON-RL 7,",
		jsonID + "\x05\xc3\x04\x08\x001\xa0\x00\x00": "ReJSON-RL 11111111,",
		twoLayers: "MBbloom-- xxxxxxxx12345678,",
	} {
		got, err := list(unchecked("REDIS0012", "\x07\x01k"+value))
		if err != nil || got.lines["0 k@0"] != want {
			t.Errorf("got %q, %v; want %q", got.lines, err, want)
		}
	}
}

type skipList struct {
	listing
	skipped string
}

func (s *skipList) Skipped(key *Key, cause string) error {
	s.skipped += fmt.Sprintf("%s: %s", key.Name, cause)
	return nil
}

func TestModuleValuesThatCannotBeCarriedAreNamed(t *testing.T) {
	const layer = layerStart + "\x05\x08the bits\x02\x03\x00"
	for value, want := range map[string]string{
		jsonID + "\x05\x03[1,\x00":                               "expected a value at line 1 column 4",
		jsonID + "\x02\x01\x05\x02{}\x00":                        "items are not those of its type",
		jsonID + "\x05\x02{}\x02\x01\x00":                        "items are not those of its type",
		jsonID[:8] + "\x04\x05\x02{}\x00":                        "ReJSON-RL in encoding 4",
		"\x81" + strings.Repeat("\x00", 8) + "\x00":              "module type AAAAAAAAA, and Mayfly has no modules",
		bloomStart + "\x00":                                      "items are not those of its type",
		bloomStart + layerStart + "\x05\x04bits\x02\x03\x00":     "does not have the bits that it claims",
		bloomID + "\x02\x03\x02\x01\x02\x01\x02\x02" + layer:     "32-bit hashes",
		bloomID + "\x02\x03\x02\x41\x01\x02\x05\x02\x02" + layer: "at most 256 layers",

		// Compressed items
		jsonID + "\x05\xc3\x03\x03\x01{}\x00":                                     "length that it claims",
		jsonID + "\x05\xc3\x03\x80\x04\x00\x00\x01\x01{}\x00":                     "at most 64 MiB",
		bloomStart + layerStart + "\x05\xc3\x05\x08\x00x\xe0\xff\x00\x02\x03\x00": "length that it claims",
	} {
		file := unchecked("REDIS0012", "\x07\x01k"+value+"\x00\x04next\x01v")
		if _, err := list(file); err == nil || !strings.Contains(err.Error(), `key "k"`) ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		s := &skipList{listing: listing{lines: map[string]string{}}}
		_, err := ReadFile(bufio.NewReader(bytes.NewReader(file)), s)
		if err != nil || !strings.Contains(s.skipped, want) || fmt.Sprint(s.lines) != "map[0 next@0:string v]" {
			t.Errorf("skipping gave %v, %q and %q; want %q", err, s.skipped, s.lines, want)
		}
	}
}
