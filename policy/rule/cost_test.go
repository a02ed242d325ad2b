package rule

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/costtest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
)

func FuzzArgumentsCost(f *testing.F) {
	var programs []*Program
	for _, expression := range []string{
		`args.a.exists(x, x in args.b)`, `args.a.all(x, args.b.all(y, x != y))`, `args.a.map(x, x).size() == 0`, `args.a == args.b`,
		`args.a.matches('(a+)+b')`, `args.a.contains(args.b)`, `args.a.indexOf(args.b) > 0`, `args.a.lowerAscii().split('').size() == 0`,
	} {
		programs = append(programs, mustCompile(f, expression))
	}
	costtest.Fuzz(f, 300, func(arguments string) {
		input := NewInput(Facts{Args: schema.Members(jsontext.Value(arguments))})
		for _, program := range programs {
			_, _ = program.Matches(input)
		}
	}, `{"a":[«1,»1],"b":[«2,»2]}`, `{"a":"«a»«a»","b":"«a»b"}`, `{"a":{«"k№":1,»"a":1},"b":{}}`, `{"a":[«[],»1]}`)
}
