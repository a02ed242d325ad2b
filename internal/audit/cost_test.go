package audit

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func FuzzStoredBytesCost(f *testing.F) {
	r := call(1)
	costtest.Fuzz(f, 1000, func(text string) {
		value := []byte(text)
		decodeHead(site, value)
		newSegment(mark{}).add(decodeBatch(store.Entry{Seq: 1, Value: value}))
		(&Filter{}).candidates(value)
	}, "\x00", "\x01", "\xff", "\x00«\x00"+string(appendRecord(nil, &r, rolePlain))+"»")
}
