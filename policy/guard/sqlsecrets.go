package guard

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"vitess.io/vitess/go/vt/sqlparser"
)

// These go by a part of the name, to cover every table prefix and backup copies.
func isUsers(table string) bool    { return strings.Contains(strings.ToLower(table), "users") }
func isUsermeta(table string) bool { return strings.Contains(strings.ToLower(table), "usermeta") }

// secretKeys are the rows of usermeta that hold session tokens and password hashes.
var secretKeys = []string{"session_tokens", "_application_passwords"}

var (
	errUsersStar = errors.New("every column of the users table would include the password hashes; name the columns")
	errOpenMeta  = errors.New("usermeta holds session tokens and password hashes; pick its rows with meta_key = '…', " +
		"or with meta_key NOT IN ('session_tokens', '_application_passwords')")
	errMetaTest = errors.New("a statement that reads usermeta's values may only compare columns and plain values in its " +
		"conditions, and may not select from a subquery, since an error there could reveal a hidden row")
)

// checkSecrets closes the ways to a secret that do not name its column.
func checkSecrets(statement sqlparser.Statement, seen sighted, does effect) error {
	if !seen.users && !seen.usermeta {
		return nil
	}
	switch statement.(type) {
	case *sqlparser.CreateTable, *sqlparser.AlterTable, *sqlparser.RenameTable:
		return errors.New("the users and usermeta tables hold secrets, and cannot be copied, renamed or altered")
	}
	if seen.doubleQuote { // under ANSI_QUOTES it is a column's name
		return errors.New("in SQL about users, write strings in single quotes")
	}
	if countTables(statement) > maxTables {
		return fmt.Errorf("SQL about users may name at most %d tables; send it in parts", maxTables)
	}
	s := &secrets{values: seen.metaValue, strict: does != reads}
	if err := sqlparser.Walk(s.visit, statement); err != nil {
		return err
	}
	switch {
	case !s.values || !s.meta:
		return nil
	case s.open:
		return errOpenMeta
	case s.intricate:
		return errMetaTest
	}
	return nil
}

// maxTables bounds a statement, since each of its tables is held against each column and condition. MySQL joins at most 61.
const maxTables = 128

func countTables(statement sqlparser.Statement) (count int) {
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) { // it returns only this function's errors
		switch node.(type) {
		case *sqlparser.AliasedTableExpr, *sqlparser.JSONTableExpr:
			count++
		}
		return true, nil
	}, statement)
	return count
}

// secrets gathers how one statement uses usermeta.
type secrets struct {
	strict    bool // a warning, which can quote a value, may be an error
	meta      bool // it takes rows from usermeta
	values    bool // it reads their values, or could move one to another key
	open      bool // some of those rows may be secret
	intricate bool // a condition could fail or stall on a row before the filter drops it
}

func (s *secrets) visit(node sqlparser.SQLNode) (bool, error) {
	switch n := node.(type) {
	case *sqlparser.Select:
		return true, s.query(n.From, n.Where, n.GetColumns())
	case *sqlparser.Update:
		s.values = true
		return true, s.query(n.TableExprs, n.Where, nil)
	case *sqlparser.Delete:
		return true, s.query(n.TableExprs, n.Where, nil)
	case *sqlparser.Insert:
		name := tableName(n.Table)
		if isUsers(name) && len(n.Columns) == 0 {
			return false, errUsersStar
		}
		if isUsermeta(name) && len(n.OnDup) > 0 {
			return false, errors.New("ON DUPLICATE KEY could reach usermeta's secret rows; use UPDATE with meta_key = '…'")
		}
	case *sqlparser.JoinTableExpr:
		if strings.HasPrefix(n.Join.ToString(), "natural") {
			return false, errors.New("a NATURAL JOIN could compare a secret column; join with ON")
		}
		s.intricate = s.intricate || n.Condition != nil && !s.plain(n.Condition.On)
	case *sqlparser.Where: // and HAVING, which the server may move into WHERE
		s.intricate = s.intricate || n.Type == sqlparser.WhereClause && !s.plain(n.Expr) || n.Type != sqlparser.WhereClause && !aggregated(n.Expr)
	case *sqlparser.DerivedTable, *sqlparser.With, *sqlparser.JSONTableExpr:
		s.intricate = true
	}
	return true, nil
}

func tableName(table *sqlparser.AliasedTableExpr) string {
	name, _ := table.Expr.(sqlparser.TableName)
	return name.Name.String()
}

func (s *secrets) query(from []sqlparser.TableExpr, where *sqlparser.Where, columns []sqlparser.SelectExpr) (err error) {
	var filters []sqlparser.Expr
	if where != nil {
		filters = append(filters, where.Expr)
	}
	eachTable(from, filters, func(name, alias string, filters []sqlparser.Expr) {
		starred := slices.ContainsFunc(columns, func(column sqlparser.SelectExpr) bool {
			star, ok := column.(*sqlparser.StarExpr)
			return ok && (star.TableName.IsEmpty() || strings.EqualFold(star.TableName.Name.String(), alias))
		})
		if isUsers(name) && starred {
			err = errUsersStar
		}
		if !isUsermeta(name) {
			return
		}
		s.meta, s.values = true, s.values || starred
		for _, key := range secretKeys {
			s.open = s.open || !slices.ContainsFunc(filters, func(filter sqlparser.Expr) bool { return excludes(filter, alias, key) })
		}
	})
	return err
}

// eachTable visits each table with the conditions that all its rows must meet.
// The ON of an outer join does not filter the side that is kept.
func eachTable(from []sqlparser.TableExpr, filters []sqlparser.Expr, visit func(name, alias string, filters []sqlparser.Expr)) {
	for _, table := range from {
		switch t := table.(type) {
		case *sqlparser.AliasedTableExpr:
			alias := tableName(t)
			if t.As.NotEmpty() {
				alias = t.As.String()
			}
			visit(tableName(t), alias, filters)
		case *sqlparser.ParenTableExpr:
			eachTable(t.Exprs, filters, visit)
		case *sqlparser.JoinTableExpr:
			left, right := filters, filters
			if t.Condition != nil && t.Condition.On != nil {
				on := append(slices.Clip(filters), t.Condition.On)
				if t.Join != sqlparser.LeftJoinType {
					left = on
				}
				if t.Join != sqlparser.RightJoinType {
					right = on
				}
			}
			eachTable([]sqlparser.TableExpr{t.LeftExpr}, left, visit)
			eachTable([]sqlparser.TableExpr{t.RightExpr}, right, visit)
		}
	}
}

// excludes reports whether no row of alias with that key can meet the condition.
func excludes(condition sqlparser.Expr, alias, key string) bool {
	switch c := condition.(type) {
	case *sqlparser.AndExpr:
		return excludes(c.Left, alias, key) || excludes(c.Right, alias, key)
	case *sqlparser.OrExpr:
		return excludes(c.Left, alias, key) && excludes(c.Right, alias, key)
	case *sqlparser.ComparisonExpr:
		column, ok := c.Left.(*sqlparser.ColName)
		return ok && column.Name.EqualString("meta_key") && column.Qualifier.Qualifier.IsEmpty() &&
			(column.Qualifier.IsEmpty() || column.Qualifier.Name.String() == alias) && c.Escape == nil && comparisonExcludes(c, key)
	}
	return false
}

// plainKey leaves out spaces, accents and control characters, which collations ignore.
var plainKey = regexp.MustCompile(`^[\w:.-]+$`)

func comparisonExcludes(c *sqlparser.ComparisonExpr, key string) bool {
	literals, ok := stringLiterals(c.Right)
	switch {
	case !ok:
		return false
	case c.Operator == sqlparser.NotEqualOp || c.Operator == sqlparser.NotInOp:
		return slices.Contains(literals, key)
	case c.Operator == sqlparser.EqualOp || c.Operator == sqlparser.InOp:
		return !slices.ContainsFunc(literals, func(l string) bool { return !plainKey.MatchString(l) || strings.EqualFold(l, key) })
	case c.Operator == sqlparser.LikeOp:
		start := literals[0][:strings.IndexAny(literals[0]+"%", `%_\`)]
		return plainKey.MatchString(start) && !strings.HasPrefix(key, strings.ToLower(start))
	}
	return false
}

// stringLiterals reads a string, or a list of them. A number will not do: meta_key = 0 is true of every key.
func stringLiterals(e sqlparser.Expr) (literals []string, ok bool) {
	items, isList := e.(sqlparser.ValTuple)
	if !isList {
		items = sqlparser.ValTuple{e}
	}
	for _, item := range items {
		literal, ok := item.(*sqlparser.Literal)
		if !ok || literal.Type != sqlparser.StrVal {
			return nil, false
		}
		literals = append(literals, literal.Val)
	}
	return literals, len(literals) > 0
}

func isMetaValue(e sqlparser.Expr) bool {
	column, ok := e.(*sqlparser.ColName)
	return ok && column.Name.EqualString("meta_value")
}

// plain reports whether a condition can neither fail nor take long. The server
// tests conditions in any order, so it may test this one on a secret row.
func (s *secrets) plain(condition sqlparser.Expr) bool {
	switch c := condition.(type) {
	case nil, *sqlparser.Literal, *sqlparser.NullVal, sqlparser.BoolVal:
		return true
	case *sqlparser.ColName:
		return !s.strict || !isMetaValue(c)
	case *sqlparser.AndExpr:
		return s.plain(c.Left) && s.plain(c.Right)
	case *sqlparser.OrExpr:
		return s.plain(c.Left) && s.plain(c.Right)
	case *sqlparser.NotExpr:
		return s.plain(c.Expr)
	case *sqlparser.IsExpr:
		return s.plain(c.Left)
	case *sqlparser.BetweenExpr:
		return s.plain(c.Left) && s.plain(c.From) && s.plain(c.To)
	case sqlparser.ValTuple:
		return !slices.ContainsFunc(c, func(item sqlparser.Expr) bool { return !s.plain(item) })
	case *sqlparser.ComparisonExpr:
		_, withText := stringLiterals(c.Right)
		return c.Operator != sqlparser.RegexpOp && c.Operator != sqlparser.NotRegexpOp && c.Escape == nil &&
			(withText && isMetaValue(c.Left) || s.plain(c.Left) && s.plain(c.Right))
	}
	return false
}

// aggregated reports whether a HAVING compares an aggregate with a plain value,
// which can be tested only once the rows have been filtered.
func aggregated(condition sqlparser.Expr) bool {
	c, ok := condition.(*sqlparser.ComparisonExpr)
	if !ok {
		return false
	}
	_, aggregate := c.Left.(sqlparser.AggrFunc)
	_, literal := c.Right.(*sqlparser.Literal)
	return aggregate && literal
}
