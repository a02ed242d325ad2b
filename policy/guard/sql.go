package guard

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"vitess.io/vitess/go/vt/sqlparser"
)

// SQL judges MySQL statements, one to a value.
type SQL struct {
	ReadOnly bool // only SELECT, SHOW, DESCRIBE and EXPLAIN pass
	Unsafe   bool // statements that destroy data pass when the call is confirmed
}

var parser = sync.OnceValues(func() (*sqlparser.Parser, error) { return sqlparser.New(sqlparser.Options{}) })

// effect is what a statement does to the database.
type effect int

const (
	reads effect = iota
	writes
	destroys
)

// Check implements [Guard].
func (g SQL) Check(values []jsontext.Value, confirmed bool) error {
	for _, value := range values {
		statements, err := texts(value)
		if err != nil {
			return err
		}
		for _, statement := range statements {
			if err := g.check(statement, confirmed); err != nil {
				return err
			}
		}
	}
	return nil
}

func (g SQL) check(text string, confirmed bool) error {
	const destructive = "DROP, TRUNCATE, and UPDATE or DELETE without a WHERE that picks rows"
	switch does, err := examine(text); {
	case err != nil:
		return err
	case does != reads && g.ReadOnly:
		return errors.New("this tool's SQL is read-only: send SELECT, SHOW, DESCRIBE or EXPLAIN, without locks")
	case does == destroys && !g.Unsafe:
		return errors.New("safe mode refuses " + destructive)
	case does == destroys && !confirmed:
		return errors.New(destructive + " cannot be undone; call again with confirm: true if that is meant")
	}
	return nil
}

// examine refuses what no mode permits, and returns the effect of the rest.
func examine(text string) (effect, error) {
	p, err := parser()
	if err != nil {
		return 0, err
	}
	seen, err := scanSQL(p, text)
	if err != nil {
		return 0, err
	}
	statement, err := p.ParseStrictDDL(text)
	if errors.Is(err, sqlparser.ErrMultipleStatements) {
		return 0, errors.New("send one SQL statement in each call")
	}
	if err != nil {
		return 0, fmt.Errorf("the SQL cannot be checked, since it does not parse as MySQL: %.200s", err.Error())
	}
	does, err := effectOf(statement)
	if err != nil {
		return 0, err
	}
	selects := 0
	err = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) {
		if query, ok := node.(*sqlparser.Select); ok {
			selects++
			if query.Lock != sqlparser.NoLock {
				does = max(does, writes)
			}
		}
		return true, checkNode(node)
	}, statement)
	if err != nil {
		return 0, err
	}
	if selects != seen.selects { // Walk leaves out a few corners of the tree
		return 0, errors.New("the SQL has a subquery in a place where it cannot be checked")
	}
	return does, checkSecrets(statement, seen, does)
}

var errStatement = errors.New("this kind of SQL statement is never run through the gateway; it takes SELECT, EXPLAIN, " +
	"DESCRIBE, SHOW for tables, INSERT, REPLACE, UPDATE, DELETE, and statements that make, change or drop a table")

var shown = []sqlparser.ShowCommandType{
	sqlparser.Table, sqlparser.TableStatus, sqlparser.Column, sqlparser.Index, sqlparser.CreateTbl, sqlparser.CreateV,
	sqlparser.Trigger, sqlparser.Charset, sqlparser.Collation, sqlparser.Engines,
}

func effectOf(statement sqlparser.Statement) (effect, error) {
	switch s := statement.(type) {
	case *sqlparser.Select, *sqlparser.Union, *sqlparser.ExplainTab:
		return reads, nil
	case *sqlparser.ExplainStmt: // EXPLAIN ANALYZE runs the statement
		return effectOf(s.Statement)
	case *sqlparser.Show:
		return reads, checkShow(s.Internal)
	case *sqlparser.Insert, *sqlparser.Analyze, *sqlparser.RenameTable:
		return writes, nil
	case *sqlparser.Update:
		return effectOfWhere(s.Where), nil
	case *sqlparser.Delete:
		return effectOfWhere(s.Where), nil
	case *sqlparser.CreateTable:
		return writes, checkCreate(s)
	case *sqlparser.AlterTable:
		return effectOfAlter(s)
	case *sqlparser.DropTable, *sqlparser.DropView, *sqlparser.TruncateTable:
		return destroys, nil
	case *sqlparser.DropDatabase:
		return destroys, checkSchema(s.DBName.String())
	}
	return 0, errStatement
}

func checkShow(show sqlparser.ShowInternal) error {
	if basic, ok := show.(*sqlparser.ShowBasic); ok && slices.Contains(shown, basic.Command) {
		return checkSchema(basic.DbName.String())
	}
	if create, ok := show.(*sqlparser.ShowCreate); ok && slices.Contains(shown, create.Command) {
		return nil
	}
	return errStatement
}

func effectOfWhere(where *sqlparser.Where) effect {
	if where == nil || !picksRows(where.Expr) {
		return destroys
	}
	return writes
}

// picksRows is false for the usual ways to write "every row", such as 1=1. It
// catches slips: no parser can tell that id > 0 is every row too.
func picksRows(condition sqlparser.Expr) bool {
	switch c := condition.(type) {
	case *sqlparser.AndExpr:
		return picksRows(c.Left) || picksRows(c.Right)
	case *sqlparser.OrExpr:
		return picksRows(c.Left) && picksRows(c.Right)
	case *sqlparser.ComparisonExpr:
		if sqlparser.Equals.Expr(c.Left, c.Right) {
			return false
		}
	}
	return hasColumn(condition, func(*sqlparser.ColName) bool { return true })
}

func hasColumn(tree sqlparser.SQLNode, match func(*sqlparser.ColName) bool) (found bool) {
	_ = sqlparser.Walk(func(node sqlparser.SQLNode) (bool, error) { // it returns only this function's errors
		column, ok := node.(*sqlparser.ColName)
		found = found || ok && match(column)
		return !found, nil
	}, tree)
	return found
}

var errPartition = errors.New("partitions can name folders on the server, and are never changed through the gateway")

func checkCreate(s *sqlparser.CreateTable) error {
	switch {
	case !s.FullyParsed:
		return errStatement
	case s.TableSpec == nil:
		return nil
	case s.TableSpec.PartitionOption != nil:
		return errPartition
	}
	return checkTableOptions(s.TableSpec.Options)
}

func effectOfAlter(s *sqlparser.AlterTable) (effect, error) {
	if !s.FullyParsed {
		return 0, errStatement
	}
	if s.PartitionSpec != nil || s.PartitionOption != nil {
		return 0, errPartition
	}
	does := writes
	for _, option := range s.AlterOptions {
		switch o := option.(type) {
		case *sqlparser.DropColumn, *sqlparser.DropKey:
			does = destroys
		case *sqlparser.TablespaceOperation:
			return 0, errFiles
		case sqlparser.TableOptions:
			if err := checkTableOptions(o); err != nil {
				return 0, err
			}
		}
	}
	return does, nil
}

// Other options and engines reach files, other servers or other tables, or discard rows.
var (
	tableOptions = set(`engine charset collate comment auto_increment row_format`)
	engines      = set(`innodb myisam aria`)
)

func checkTableOptions(options sqlparser.TableOptions) error {
	for _, option := range options {
		name := strings.ToLower(option.Name)
		if !tableOptions[name] || name == "engine" && !engines[strings.ToLower(option.String)] {
			return fmt.Errorf("the table option %s %.60s is never set through the gateway; leave it out", option.Name, option.String)
		}
	}
	return nil
}

func checkNode(node sqlparser.SQLNode) error {
	switch n := node.(type) {
	case *sqlparser.SelectInto:
		return errFiles
	case *sqlparser.LockingFunc, *sqlparser.Nextval, *sqlparser.GTIDFuncExpr, *sqlparser.PerformanceSchemaFuncExpr:
		return errors.New("SQL functions for locks, sequences and the server's state are never run through the gateway")
	case *sqlparser.FuncExpr:
		if n.Qualifier.NotEmpty() || !functions[n.Name.Lowered()] {
			return fmt.Errorf("the SQL function %.60s is not one that is known only to compute a value; do without it", n.Name.String())
		}
	}
	return nil
}

// functions lists the built-in functions that the parser has no node of its own
// for, less those that wait or read files. A stored or loadable function can do anything.
var functions = set(`
	abs acos asin atan atan2 ceil ceiling conv cos cot crc32 degrees exp floor greatest least ln log log10 log2 mod pi
	pow power radians rand round sign sin sqrt tan truncate bit_count
	ascii bin bit_length char_length character_length concat concat_ws elt export_set field find_in_set format
	from_base64 hex instr lcase left length lower lpad make_set mid oct octet_length ord quote repeat replace reverse
	right rpad soundex space strcmp substr substring substring_index to_base64 ucase unhex upper md5 sha sha1 sha2 uuid
	adddate addtime convert_tz curdate current_date curtime date date_format datediff day dayname dayofmonth dayofweek
	dayofyear from_days from_unixtime hour last_day makedate maketime microsecond minute month monthname period_add
	period_diff quarter sec_to_time second str_to_date subdate subtime time time_format time_to_sec timediff timestamp
	to_days to_seconds unix_timestamp utc_date week weekday weekofyear year yearweek
	coalesce if ifnull isnull nullif charset collation database schema version found_rows row_count last_insert_id
	inet_aton inet_ntoa inet6_aton inet6_ntoa is_ipv4 is_ipv6 json_query json_exists`)
