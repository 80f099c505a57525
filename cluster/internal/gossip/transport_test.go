package gossip

import (
	"net"
	"strings"
	"testing"
)

func TestChooseSocket(t *testing.T) {
	for _, c := range []struct{ advertised, resolved, local, want string }{
		{"a:7379", "10.0.0.9 10.0.0.1", "10.0.0.1", "10.0.0.1:7379"},
		{"a:7379", "10.0.0.9", "10.0.0.1", "10.0.0.9:7379"},
		{"a:7379", "", "10.0.0.1", "10.0.0.1:7379"},
		{"a:7379", "127.0.1.1", "10.0.0.1", "10.0.0.1:7379"},
		{"a:7379", "127.0.1.1 10.0.0.9", "10.0.0.1", "10.0.0.9:7379"},
		{"a:7379", "127.0.1.1", "127.0.0.1", "127.0.1.1:7379"},
		{"localhost:7379", "127.0.0.1", "10.0.0.1", "127.0.0.1:7379"},
		{"127.0.0.2:7379", "127.0.0.2", "10.0.0.1", "127.0.0.2:7379"},
	} {
		var sockets []*net.UDPAddr
		for ip := range strings.FieldsSeq(c.resolved) {
			sockets = append(sockets, &net.UDPAddr{IP: net.ParseIP(ip), Port: 7379})
		}
		if got := chooseSocket(c.advertised, sockets, net.ParseIP(c.local)).String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
