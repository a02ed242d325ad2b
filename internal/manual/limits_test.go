package manual

import (
	"flag"
	"fmt"
	"go/ast"
	"go/constant"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"text/template"
	"time"
)

//go:generate go test -run TestLimitsAreCurrent -write-reference

var writeReference = flag.Bool("write-reference", false, "write docs/reference/limits.md")

func TestLimitsAreCurrent(t *testing.T) {
	const name = "docs/reference/limits.md"
	functions := template.FuncMap{}
	for function, format := range map[string]func(int64) string{"n": count, "size": size, "time": duration} {
		functions[function] = func(source, name string) (string, error) {
			value, err := constantValue(source, name)
			return format(value), err
		}
	}
	var page strings.Builder
	if err := template.Must(template.New("limits.tmpl").Funcs(functions).ParseFiles("testdata/limits.tmpl")).Execute(&page, nil); err != nil {
		t.Fatal(err)
	}
	if *writeReference {
		if err := os.WriteFile("../../"+name, []byte(page.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if read(t, name) != page.String() {
		t.Errorf("%s is out of date: run go generate ./internal/manual", name)
	}
}

// constantValue reads a constant from the source, since most limits are not exported. The source is a package or a file, by
// its path from internal/. A name such as "refreshes.Count" is a field of a variable's literal.
func constantValue(source, name string) (int64, error) {
	if filepath.Ext(source) != ".go" {
		source += "/*.go"
	}
	files, _ := filepath.Glob(filepath.Join("..", source))
	declared := map[string][]ast.Expr{}
	for _, file := range files {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		tree, err := parser.ParseFile(token.NewFileSet(), file, nil, parser.SkipObjectResolution)
		if err != nil {
			return 0, err
		}
		for node := range ast.Preorder(tree) {
			if spec, ok := node.(*ast.ValueSpec); ok {
				declare(declared, spec)
			}
		}
	}
	if len(declared[name]) != 1 {
		return 0, fmt.Errorf("%s declares %s %d times", source, name, len(declared[name]))
	}
	value, exact := constant.Int64Val(evaluate(declared[name][0], declared))
	if !exact {
		return 0, fmt.Errorf("%s in %s is no whole number that the test can work out", name, source)
	}
	return value, nil
}

func declare(declared map[string][]ast.Expr, spec *ast.ValueSpec) {
	for i, value := range spec.Values {
		name := spec.Names[i].Name
		declared[name] = append(declared[name], value)
		literal, ok := value.(*ast.CompositeLit)
		if !ok {
			continue
		}
		for _, element := range literal.Elts {
			if field, ok := element.(*ast.KeyValueExpr); ok {
				declared[name+"."+types.ExprString(field.Key)] = []ast.Expr{field.Value}
			}
		}
	}
}

var timeUnits = map[string]time.Duration{"time.Millisecond": time.Millisecond, "time.Second": time.Second, "time.Minute": time.Minute, "time.Hour": time.Hour}

func evaluate(expression ast.Expr, declared map[string][]ast.Expr) constant.Value {
	name := types.ExprString(expression)
	if unit, ok := timeUnits[name]; ok {
		return constant.MakeInt64(int64(unit))
	}
	if len(declared[name]) == 1 {
		return evaluate(declared[name][0], declared)
	}
	switch e := expression.(type) {
	case *ast.BasicLit:
		return constant.MakeFromLiteral(e.Value, e.Kind, 0)
	case *ast.BinaryExpr:
		x, y := evaluate(e.X, declared), evaluate(e.Y, declared)
		if shift, exact := constant.Uint64Val(y); e.Op == token.SHL && exact {
			return constant.Shift(x, e.Op, uint(shift))
		}
		return constant.BinaryOp(x, e.Op, y)
	}
	return constant.MakeUnknown()
}

func count(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func size(bytes int64) string {
	switch {
	case bytes%(1<<20) == 0:
		return count(bytes>>20) + " MiB"
	case bytes%(1<<10) == 0:
		return count(bytes>>10) + " KiB"
	}
	return count(bytes) + " bytes"
}

func duration(nanoseconds int64) string {
	d := time.Duration(nanoseconds)
	amount, unit := d.Seconds(), "second"
	switch {
	case d%(24*time.Hour) == 0:
		amount, unit = d.Hours()/24, "day"
	case d%time.Hour == 0:
		amount, unit = d.Hours(), "hour"
	case d%time.Minute == 0:
		amount, unit = d.Minutes(), "minute"
	}
	if amount != 1 {
		unit += "s"
	}
	return fmt.Sprint(amount, " ", unit)
}
