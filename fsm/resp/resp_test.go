package resp

import (
	"math"
	"strconv"
	"strings"
	"testing"
)

func TestParseInt(t *testing.T) {
	for text, want := range map[string]int64{
		"0": 0, "-7": -7, "9223372036854775807": math.MaxInt64, "-9223372036854775808": math.MinInt64,
	} {
		if got, ok := ParseInt([]byte(text)); !ok || got != want {
			t.Errorf("%s: got %d, %v", text, got, ok)
		}
	}
	for _, text := range []string{
		"", "-", "-0", "+1", "01", " 1", "1.0", "9223372036854775808", "-9223372036854775809", "18446744073709551617",
	} {
		if _, ok := ParseInt([]byte(text)); ok {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestFloatsReadAndPrint(t *testing.T) {
	for text, want := range map[string]string{
		"1.50": "1.5", ".1": "0.1", "1e3": "1000", "0x10": "16", "+Infinity": "inf", "-inf": "-inf",
		"1e30": "1e+30", "1e-7": "1e-7", "0.00001": "0.00001", "0e999": "0",
	} {
		if f, ok := ParseFloat([]byte(text)); !ok || string(AppendFloat(nil, f)) != want {
			t.Errorf("%s: got %s, %v, want %s", text, AppendFloat(nil, f), ok, want)
		}
	}
	for _, text := range []string{"", "nan", "1e400", "1e-400", "1_0", " 1", "1e"} {
		if _, ok := ParseFloat([]byte(text)); ok {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestWriterInBothProtocols(t *testing.T) {
	write := func(w Writer) string {
		w.Map(1)
		w.Set(0)
		w.Null()
		w.NullArray()
		w.Bool(true)
		w.Double(1.5)
		w.Text("hi")
		w.Error("ERR a\r\nb")
		w.InsertArray(0, 12)
		return strings.ReplaceAll(string(w.Buf), "\r\n", "|")
	}
	for got, want := range map[string]string{
		write(Writer{}):              "*12|*2|*0|$-1|*-1|:1|$3|1.5|$2|hi|-ERR a  b|",
		write(Writer{RESP3: true}):   "*12|%1|~0|_|_|#t|,1.5|=6|txt:hi|-ERR a  b|",
		write(Writer{Discard: true}): "",
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWriterStopsAtItsLimit(t *testing.T) {
	w := Writer{Limit: 16}
	w.BulkString("fits")
	w.BulkString("does not fit")
	w.BulkString("x")
	if string(w.Buf) != "$4\r\nfits\r\n" || !w.Overflow {
		t.Errorf("got %q, overflow %v", w.Buf, w.Overflow)
	}
}

func FuzzNumbers(f *testing.F) {
	for _, text := range []string{
		"0", "-0", "+1", "-9223372036854775808", "18446744073709551617", "1.5e-7", "0x.8", "1e-400", "-inf", "nan",
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		want, err := strconv.ParseInt(text, 10, 64)
		canonical := err == nil && strconv.FormatInt(want, 10) == text
		if got, ok := ParseInt([]byte(text)); ok != canonical || ok && got != want {
			t.Errorf("ParseInt(%q) = %d, %v", text, got, ok)
		}
		if x, ok := ParseFloat([]byte(text)); ok {
			shown := AppendFloat(nil, x)
			if again, ok := ParseFloat(shown); !ok || math.Float64bits(again) != math.Float64bits(x) {
				t.Errorf("%q is shown as %q, which reads as %v, %v", text, shown, again, ok)
			}
		}
	})
}
