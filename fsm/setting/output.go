package setting

import (
	"errors"
	"fmt"
	"strings"
)

// OutputLimit bounds the replies that wait for a client. It is cut off past
// Hard bytes, or after SoftSeconds above Soft bytes. Zero means no limit.
type OutputLimit struct{ Hard, Soft, SoftSeconds int64 }

func (l OutputLimit) String() string { return fmt.Sprintf("%d %d %d", l.Hard, l.Soft, l.SoftSeconds) }

//nolint:staticcheck // the errors are Redis's texts
var outputField = field{
	placeholder: "'CLASS HARD SOFT SECONDS'",
	set: func(v *Values, s string) error {
		words := strings.Fields(strings.ToLower(s))
		if len(words)%4 != 0 {
			return errors.New("Wrong number of arguments in buffer limit configuration.")
		}
		classes := map[string]*OutputLimit{
			"normal": &v.NormalOutput, "pubsub": &v.PubSubOutput,
			"replica": &v.ReplicaOutput, "slave": &v.ReplicaOutput,
		}
		for ; len(words) > 0; words = words[4:] {
			limit := classes[words[0]]
			if limit == nil {
				return errors.New("Invalid client class specified in buffer limit configuration.")
			}
			hard, err1 := ParseMemory(words[1])
			soft, err2 := ParseMemory(words[2])
			seconds, err3 := parseInteger(words[3])
			if errors.Join(err1, err2, err3) != nil || seconds < 0 {
				return errors.New("Error in hard, soft or soft_seconds setting in buffer limit configuration.")
			}
			*limit = OutputLimit{hard, soft, seconds}
		}
		return nil
	},
	get: func(v *Values) string {
		return fmt.Sprintf("normal %v slave %v pubsub %v", v.NormalOutput, v.ReplicaOutput, v.PubSubOutput)
	},
}
