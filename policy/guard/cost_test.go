package guard

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
)

func FuzzPathAndCLICost(f *testing.F) {
	costtest.Fuzz(f, 300, func(value string) {
		for _, g := range []Guard{Path{}, CLI{}} {
			_ = g.Check([]jsontext.Value{jsontext.Value(value)}, false)
		}
	}, `"«a/»"`, `[«"a/b",»"a"]`, `"post list« --a»"`, `"post '« a»'"`, `{«"k№":[1],»"a":1}`, "\"a«\u0301»\"", "\"post «\ufdfa»\"")
}

func FuzzSQLCost(f *testing.F) {
	// The spaces keep the largest of each statement under maxTokens.
	const pad = "                                                                                "
	costtest.Fuzz(f, 100, func(text string) { _ = SQL{}.check(text, false) },
		"select 1«+1»", "select «(»1«)»", "select '«a»'", "select 1«"+pad+" union select 1»", "select «"+pad+"not »1",
		"delete from t where a=1«"+pad+" or a=№»", "select meta_value from usermeta«"+pad+" join usermeta on a»",
		"select a«"+pad+",a.*» from users«"+pad+",usermeta» where a«"+pad+" and a»")
}
