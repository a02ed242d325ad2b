package store

import (
	"bytes"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzExportReadingCost(f *testing.F) {
	costtest.Fuzz(f, 200, func(lines string) {
		_, _ = readExport(bytes.NewReader(packed(`{"export":"caddy-wpmcp","format":1}`+lines)), func(*line) error { return nil })
	}, `{"site":"YQ==","kind":"YQ==","value":"AAAA"}`, `{"site":"YQ==","log":"x","seq":1№}`, `{"value":"«AAAA»"}`, `{«"a№":1,»"b":1}`, "[", " ")
}
