package guard

import (
	"errors"
	"fmt"
	"strings"
	"unicode"

	"vitess.io/vitess/go/vt/sqlparser"
)

const (
	maxTokens  = 20_000
	maxNesting = 64
)

var (
	errFiles      = errors.New("SQL may not read or write the server's files, or select INTO anything")
	systemSchemas = set(`mysql information_schema performance_schema sys`)
)

// sighted is what a statement's tokens show, wherever in it they stand.
type sighted struct {
	selects                int
	users, usermeta        bool
	metaValue, doubleQuote bool
}

// scanSQL refuses forbidden names, and the spellings that a server could read
// in another way than the parser does.
func scanSQL(p *sqlparser.Parser, text string) (seen sighted, err error) {
	if strings.ContainsRune(text, 0) {
		return seen, errors.New("the SQL has a NUL character")
	}
	tokens := p.NewStringTokenizer(text)
	tokens.SkipSpecialComments = true // so that they arrive as comments
	previous, depth := "", 0
	for count := 0; count <= maxTokens && depth <= maxNesting; count++ {
		start := tokens.Pos
		kind, value := tokens.Scan()
		spelled := strings.TrimSpace(text[min(start, len(text)):min(tokens.Pos, len(text))])
		switch kind {
		case 0:
			return seen, nil
		case '(':
			depth++
		case ')':
			depth--
		case '.':
			err = checkSchema(previous)
		case sqlparser.STRING, sqlparser.NCHAR_STRING:
			seen.doubleQuote = seen.doubleQuote || strings.HasSuffix(spelled, `"`)
			err = checkString(spelled)
		case sqlparser.COMMENT:
			value, err = previous, checkComment(value)
		default:
			err = seen.word(kind, value)
		}
		if err != nil {
			return seen, err
		}
		previous = value
	}
	return seen, fmt.Errorf("the SQL has more than %d words or %d levels of brackets; send it in parts", maxTokens, maxNesting)
}

func checkSchema(name string) error {
	if systemSchemas[strings.ToLower(name)] {
		return fmt.Errorf("the system schema %s is closed; use SHOW TABLES, SHOW TABLE STATUS or DESCRIBE", name)
	}
	return nil
}

// checkString refuses \' because where that string ends depends on the server's
// sql_mode, and on whether the plugin strips slashes.
func checkString(spelled string) error {
	if quote := spelled[len(spelled)-1:]; strings.Contains(spelled, `\`+quote) {
		return fmt.Errorf(`the SQL has \%s in a string, which servers read in two ways; write the quote twice instead`, quote)
	}
	return nil
}

func checkComment(comment string) error {
	// /*! runs on MySQL and /*M! on MariaDB, /*+ can set variables, and // is a comment to the parser alone.
	for _, start := range []string{"/*!", "/*M!", "/*m!", "/*+", "//"} {
		if strings.HasPrefix(comment, start) {
			return fmt.Errorf("the SQL has an executable comment (%s); take it out", start)
		}
	}
	return nil
}

func (seen *sighted) word(kind int, value string) error {
	name := strings.ToLower(value)
	switch {
	case kind == sqlparser.LEX_ERROR:
		return fmt.Errorf("the SQL cannot be checked, since it does not parse as MySQL near %.40q", value)
	case kind == sqlparser.AT_ID || kind == sqlparser.AT_AT_ID:
		return errors.New("SQL may not use @ variables")
	case kind == sqlparser.VALUE_ARG || kind == sqlparser.LIST_ARG || kind == sqlparser.OFFSET_ARG:
		return errors.New("the SQL has a placeholder, whose value cannot be checked; write the value in")
	case kind == sqlparser.FLOAT && !unicode.IsDigit(rune(value[len(value)-1])): // MySQL skips 1.e as if it were a space
		return fmt.Errorf("the number %.40s in the SQL has no exponent", value)
	case strings.ContainsFunc(value, func(c rune) bool { return c > unicode.MaxASCII || c == '\\' }): // servers fold accents in names
		return fmt.Errorf("the SQL name %.60q is not plain ASCII; write an alias in single quotes", value)
	case name == "load_file" || name == "outfile" || name == "dumpfile" || name == "infile":
		return errFiles
	case name == "user_pass" || name == "user_activation_key":
		return fmt.Errorf("the column %s holds secrets, and SQL may not name it", name)
	case kind == sqlparser.SELECT:
		seen.selects++
	}
	seen.users = seen.users || isUsers(name)
	seen.usermeta = seen.usermeta || isUsermeta(name)
	seen.metaValue = seen.metaValue || name == "meta_value"
	return nil
}
