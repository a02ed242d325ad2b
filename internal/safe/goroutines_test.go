package safe

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// unguarded lists the places in a file that start a goroutine without this package.
func unguarded(file *ast.File) (found []token.Pos) {
	flights := slices.ContainsFunc(file.Imports, func(spec *ast.ImportSpec) bool { return strings.HasSuffix(spec.Path.Value, `/singleflight"`) })
	ast.Inspect(file, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.GoStmt:
			found = append(found, node.Pos())
		case *ast.CallExpr:
			name, ours := callee(node)
			starts := slices.Contains([]string{"Go", "TryGo", "AfterFunc", "DoChan"}, name) || flights && name == "Do" && len(node.Args) == 2
			if starts && !ours && len(node.Args) > 0 {
				if _, wrapped := callee(node.Args[len(node.Args)-1]); !wrapped {
					found = append(found, node.Pos())
				}
			}
		}
		return true
	})
	return found
}

// callee gives the name in a call of the form x.Name(…), and whether x is this package.
func callee(expr ast.Expr) (name string, ours bool) {
	if call, ok := expr.(*ast.CallExpr); ok {
		if selector, ok := call.Fun.(*ast.SelectorExpr); ok {
			owner, _ := selector.X.(*ast.Ident)
			return selector.Sel.Name, owner != nil && owner.Name == "safe"
		}
	}
	return "", false
}

func TestNoGoroutineCanEndTheProcess(t *testing.T) {
	files := token.NewFileSet()
	sample, err := parser.ParseFile(files, "", `package p; func f() { go f(); g.Go(f); time.AfterFunc(1, f); safe.Go(f); g.Go(safe.Func(f)) }`, 0)
	if err != nil || len(unguarded(sample)) != 3 {
		t.Fatalf("the check misreads its sample (%v)", err)
	}
	forTests := []string{"integration", "redistest", "wptest", "gatewaytest", "safe"}
	err = filepath.WalkDir("../..", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (slices.Contains(forTests, entry.Name()) || entry.Name() != ".." && entry.Name()[0] == '.'):
			return fs.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for _, at := range unguarded(file) {
			t.Errorf("%s: a panic here would end Caddy; use package safe", files.Position(at))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
