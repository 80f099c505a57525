package importer

import (
	"strings"
	"testing"
)

func TestUnreadableRestoreOfALiveSourceNamesItsKey(t *testing.T) {
	const binaryJSON = "\x07\x81\x45\xe2\x52\x38\xdf\x91\x2c\x04" + "\x05\x02{}\x00" + "\x0c\x00checksum"
	s := stream{follower: new(follower), read: place{db: 2}}
	err := s.translate([][]byte{[]byte("RESTORE"), []byte("doc"), []byte("0"), []byte(binaryJSON)})
	if err == nil || !strings.Contains(err.Error(), `key "doc" in database 2: it has the type ReJSON-RL`) {
		t.Errorf("got %v", err)
	}
}
