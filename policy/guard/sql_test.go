package guard

import (
	"strings"
	"testing"

	"vitess.io/vitess/go/vt/sqlparser"
)

var everydayReads = []string{
	"SELECT * FROM wp_posts WHERE post_title LIKE '%it''s; DROP%' LIMIT 5;",
	"select count(*), post_type from wp_posts group by 2 -- by type\r\n",
	"/* size */ SELECT option_name, LENGTH(option_value) FROM `wp_options` WHERE autoload = \"yes\" ORDER BY 2 DESC",
	"SELECT DATE_FORMAT(post_date, '%Y'), IFNULL(MAX(ID), 0), LEFT(post_title, 3), NOW() - INTERVAL 1 DAY, 1.5e3 FROM wp_posts",
	"WITH recent AS (SELECT ID FROM wp_posts) SELECT * FROM recent UNION SELECT 1",
	"SELECT ID FROM wp_posts WHERE post_content LIKE '%/*! user_pass -- café%'",
	"SELECT ID, user_login FROM wp_users", "SELECT COUNT(*) AS users FROM wp_users",
	"SELECT p.*, u.display_name FROM wp_posts p JOIN wp_users u ON u.ID = p.post_author WHERE YEAR(p.post_date) = 2026",
	"SELECT meta_key, COUNT(*) FROM wp_usermeta GROUP BY meta_key",
	"SELECT * FROM wp_usermeta WHERE user_id = 1 AND meta_key IN ('first_name', 'last_name')",
	"SELECT * FROM wp_usermeta WHERE meta_key NOT IN ('session_tokens', '_application_passwords')",
	"SELECT meta_value FROM wp_usermeta WHERE meta_key LIKE 'billing_%' OR meta_key = 'nickname' GROUP BY 1 HAVING COUNT(*) > 1",
	"SELECT u.ID, UPPER(m.meta_value) FROM wp_users u LEFT JOIN wp_usermeta m ON m.user_id = u.ID AND m.meta_key = 'nickname'",
	"SELECT (SELECT meta_value FROM wp_usermeta WHERE user_id = u.ID AND meta_key = 'nickname') FROM wp_users u",
	"SHOW TABLES LIKE 'wp_%'", "SHOW TABLE STATUS", "SHOW FULL COLUMNS FROM wp_users", "SHOW CREATE TABLE wp_posts", "SHOW INDEX FROM wp_posts",
	"DESCRIBE wp_users", "EXPLAIN SELECT ID FROM wp_posts",
}

var everydayWrites = []string{
	"INSERT INTO wp_postmeta (post_id, meta_key, meta_value) VALUES (1, 'a', 'b') ON DUPLICATE KEY UPDATE meta_value = VALUES(meta_value)",
	"REPLACE INTO wp_options (option_name, option_value) VALUES ('a', 'b')",
	"UPDATE wp_posts SET post_content = REPLACE(post_content, 'a', 'b') WHERE 1=1 AND ID = 5",
	"DELETE m FROM wp_usermeta m LEFT JOIN wp_users u ON u.ID = m.user_id WHERE u.ID IS NULL",
	"UPDATE wp_usermeta SET meta_value = 'a' WHERE meta_key = 'nickname' AND meta_value = 'b'",
	"INSERT INTO wp_usermeta (user_id, meta_key, meta_value) VALUES (1, 'a', 'b')",
	"CREATE TABLE wp_notes (id INT PRIMARY KEY) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_bin",
	"CREATE TABLE wp_posts_copy AS SELECT * FROM wp_posts", "CREATE TABLE wp_a LIKE wp_posts",
	"ALTER TABLE wp_notes ADD COLUMN a TEXT", "CREATE INDEX a ON wp_notes (id)",
	"SELECT ID FROM wp_posts FOR UPDATE", "EXPLAIN ANALYZE DELETE FROM wp_posts WHERE ID = 1",
}

func TestSQLModes(t *testing.T) {
	wantPass(t, SQL{ReadOnly: true}, everydayReads...)
	wantPass(t, SQL{}, everydayWrites...)
	wantRefusal(t, SQL{ReadOnly: true}, "read-only", everydayWrites...)

	destructive := []string{
		"DROP TABLE wp_posts", "drop view a", "DROP DATABASE wordpress", "TRUNCATE wp_posts", "ALTER TABLE wp_posts DROP COLUMN guid",
		"DELETE FROM wp_posts", "UPDATE wp_posts SET post_status = 'draft' -- WHERE ID = 1", "DELETE FROM wp_posts LIMIT 5",
		"DELETE FROM wp_posts WHERE 1", "DELETE FROM wp_posts WHERE ID = 1 OR 1=1", "DELETE FROM wp_posts WHERE ID = ID",
	}
	wantRefusal(t, SQL{}, "safe mode", destructive...)
	wantRefusal(t, SQL{Unsafe: true}, "confirm: true", destructive...)
	for _, text := range destructive {
		if (SQL{Unsafe: true}).Check(quoted(text), true) != nil || (SQL{}).Check(quoted(text), true) == nil {
			t.Errorf("%s: confirming must count with safe mode off, and only then", text)
		}
	}
}

func TestSQLAlwaysRefuses(t *testing.T) {
	g := SQL{Unsafe: true}
	wantRefusal(t, g, "one SQL statement", "SELECT 1; SELECT 2", "SELECT 1; DROP TABLE a")
	wantRefusal(t, g, "does not parse", "", "SELEC 1", "SELECT 'a", "SELECT 1 /* a", "CREATE TABLE a (b nonsense nonsense)", "SELECT 1 --\va")
	wantRefusal(t, g, "executable comment", "SELECT /*! 1 */", "SELECT 1 /*!99999 , 2 */", "SELECT 1 /*M! , 2 */", "SELECT /*+ SET_VAR(a=1) */ 1", "SELECT 1 //* */ 2")
	wantRefusal(t, g, "files", "SELECT LOAD_FILE('a')", "SELECT `load_file`('a')", "SELECT 1 INTO OUTFILE 'a'", "SELECT 1 INTO DUMPFILE 'a'",
		"LOAD DATA INFILE 'a' INTO TABLE b", "CREATE TABLE a (b TEXT DEFAULT (load_file('c')))", "ALTER TABLE a IMPORT TABLESPACE")
	wantRefusal(t, g, "system schema", "SELECT * FROM mysql.user", "SELECT 1 FROM `INFORMATION_SCHEMA` /**/ . tables", "SELECT sys.a()",
		"SHOW TABLES FROM mysql", "DESCRIBE performance_schema.threads", "DROP DATABASE mysql")
	wantRefusal(t, g, "never run", "SET GLOBAL general_log = 1", "CALL a()", "USE a", "PREPARE a FROM 'SELECT 1'", "SHOW VARIABLES", "SHOW PROCESSLIST",
		"SHOW GRANTS", "LOCK TABLES a WRITE", "OPTIMIZE TABLE a", "CREATE VIEW a AS SELECT 1", "KILL 1", "SELECT GET_LOCK('a', 1)")
	wantRefusal(t, g, "function", "SELECT SLEEP(1)", "SELECT BENCHMARK(1, 1)", "SELECT sys_exec('a')", "SELECT a.length(1)")
	wantRefusal(t, g, "table option", "CREATE TABLE a (b INT) DATA DIRECTORY = 'c'", "CREATE TABLE a (b INT) ENGINE = CONNECT", "ALTER TABLE a ENGINE = BLACKHOLE")
	wantRefusal(t, g, "partitions", "ALTER TABLE a TRUNCATE PARTITION b", "CREATE TABLE a (b INT) PARTITION BY HASH (b)")
	wantRefusal(t, g, "two ways", `SELECT 'a\', 1 -- '`, `SELECT "a\""`)
	wantRefusal(t, g, "variables", "SELECT @@datadir", "SELECT @a := 1")
	wantRefusal(t, g, "placeholder", "SELECT ?")
	wantRefusal(t, g, "exponent", "SELECT 1.e * 1.e FROM wp_users")
	wantRefusal(t, g, "send it in parts", "SELECT "+strings.Repeat("(", 100)+"1"+strings.Repeat(")", 100), "SELECT 1"+strings.Repeat("+1", maxTokens))
}

func TestSQLKeepsSecrets(t *testing.T) {
	g := SQL{Unsafe: true}
	wantRefusal(t, g, "holds secrets", "SELECT user_pass FROM wp_users", "SELECT ID FROM wp_users u WHERE u.`USER_PASS` LIKE 'a%'",
		"SELECT ID FROM a ORDER BY user_activation_key", "UPDATE wp_users SET user_url = user_pass WHERE ID = 1")
	wantRefusal(t, g, "ASCII", "SELECT `usér_pass` FROM wp_users")
	wantRefusal(t, g, "single quotes", `SELECT "user_pass" FROM wp_users`)
	wantRefusal(t, g, "name the columns", "SELECT * FROM wp_users", "SELECT u.* FROM wp_posts p, (db.site2_users u)", "SELECT 1 UNION SELECT * FROM WP_USERS",
		"SELECT c FROM (SELECT * FROM wp_users) t (a, b, c)", "WITH t AS (SELECT * FROM wp_users_backup) SELECT 1", "INSERT INTO a SELECT * FROM wp_users",
		"INSERT INTO wp_users VALUES (1)", "SHOW TABLES WHERE (1, 2) < (SELECT * FROM wp_users)")
	wantRefusal(t, g, "NATURAL", "SELECT ID FROM wp_users NATURAL JOIN (SELECT 'a' AS 'user_pass') t")
	wantRefusal(t, g, "cannot be copied", "RENAME TABLE wp_users TO a", "ALTER TABLE wp_usermeta RENAME COLUMN meta_value TO a", "CREATE TABLE a AS SELECT ID FROM wp_users")
	wantRefusal(t, g, "ON DUPLICATE", "INSERT INTO wp_usermeta (umeta_id) VALUES (9) ON DUPLICATE KEY UPDATE meta_key = 'a'")
	wantRefusal(t, g, "", "TABLE wp_users", "HANDLER wp_users OPEN", "DELETE FROM wp_users WHERE ID = 1 RETURNING *")

	for _, where := range []string{
		"user_id = 1", "meta_key = 'session_tokens'", "meta_key = 'Session_Tokens '", "meta_key = 'séssion_tokens'", "meta_key = 0",
		"meta_key = CONCAT('session', '_tokens')", "meta_key = 'a' OR 1", "NOT meta_key = 'a'", "meta_key LIKE 'SESS%'", "meta_key LIKE '_app%'",
		"meta_key != 'session_tokens'", "meta_key IN ('a', '_application_passwords')", "meta_key = 'a' = 0", "meta_key = 'a' IS FALSE",
	} {
		wantRefusal(t, g, "pick its rows", "SELECT * FROM wp_usermeta WHERE "+where, "UPDATE wp_usermeta SET meta_key = 'b' WHERE "+where)
	}
	wantRefusal(t, g, "pick its rows",
		"SELECT b.meta_value FROM wp_usermeta a, wp_usermeta b WHERE a.meta_key = 'a'",
		"SELECT m.meta_value FROM wp_usermeta m LEFT JOIN wp_posts p ON m.meta_key = 'a'",
		"SELECT m.meta_value FROM wp_posts p RIGHT JOIN wp_usermeta m ON m.meta_key = 'a'",
		"SELECT user_id FROM wp_usermeta WHERE meta_value LIKE 'a%'")
	wantRefusal(t, g, "could reveal",
		"SELECT 1 FROM wp_usermeta WHERE EXTRACTVALUE(1, meta_value) AND meta_key = 'a'",
		"SELECT 1 FROM wp_usermeta WHERE meta_value LIKE 'a%' AND EXP(710) AND meta_key = 'a'",
		"SELECT 1 FROM (SELECT EXP(meta_value) e FROM wp_usermeta WHERE meta_key = 'a') t WHERE e = 1",
		"DELETE FROM wp_usermeta WHERE meta_value = 1 AND meta_key = 'a'")
}

func TestSQLAboutUsersHasFewTables(t *testing.T) {
	wantPass(t, SQL{}, "select ID from wp_users"+strings.Repeat(", t", maxTables-1))
	wantRefusal(t, SQL{}, "at most 128 tables", "select ID from wp_users"+strings.Repeat(" join t", maxTables))
}

func FuzzSQL(f *testing.F) {
	for _, text := range append(everydayReads, everydayWrites...) {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if (SQL{ReadOnly: true}).check(text, false) != nil {
			return
		}
		statement, err := sqlparser.NewTestParser().Parse(text)
		if err != nil {
			t.Fatalf("%q passed, but: %v", text, err)
		}
		switch sqlparser.ASTToStatementType(statement) {
		case sqlparser.StmtSelect, sqlparser.StmtShow, sqlparser.StmtExplain:
		default:
			t.Errorf("%q passed as a read", text)
		}
		if hasColumn(statement, func(c *sqlparser.ColName) bool { return c.Name.EqualString("user_pass") }) {
			t.Errorf("%q passed, and reads user_pass", text)
		}
	})
}
