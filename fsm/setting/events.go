package setting

import (
	"errors"
	"strings"
)

// Events is a set of the classes of notify-keyspace-events.
type Events uint16

// The classes, in the order of eventLetters.
const (
	EventGeneric Events = 1 << iota
	EventString
	EventList
	EventSet
	EventHash
	EventSortedSet
	EventExpired
	EventEvicted
	EventStream
	EventModule
	EventNew
	EventKeyspace // publish on __keyspace@db__:key
	EventKeyevent // publish on __keyevent@db__:event
	EventMiss

	eventsAll = EventNew - 1 // the letter A
)

const eventLetters = "g$lshzxetdnKEm"

var eventsField = field{
	placeholder: "LETTERS",
	set: func(v *Values, s string) error {
		var events Events
		for _, letter := range s {
			switch i := strings.IndexRune(eventLetters, letter); {
			case letter == 'A':
				events |= eventsAll
			case i >= 0:
				events |= 1 << i
			default:
				//nolint:staticcheck // Redis's text
				return errors.New("Invalid event class character. Use 'Ag$lshzxeKEtmdn'.")
			}
		}
		v.Events = events
		return nil
	},
	get: func(v *Values) string {
		var letters []byte
		events := v.Events
		if events&eventsAll == eventsAll {
			letters, events = append(letters, 'A'), events&^eventsAll
		}
		for i := range len(eventLetters) {
			if events&(1<<i) != 0 {
				letters = append(letters, eventLetters[i])
			}
		}
		return string(letters)
	},
}
