package rig

const eachTable = `$tables = $wpdb->get_col($wpdb->prepare('SHOW TABLES LIKE %s', $wpdb->esc_like($args[0]) . '%'));`

// Reinstall drops the site's tables, and runs WordPress's installer at the same URL. The users have the same ids and names as before.
func (s *Site) Reinstall() {
	s.t.Helper()
	// WordPress keeps dates in whole seconds.
	s.PHP(eachTable+`foreach ($tables as $table) $wpdb->query("DROP TABLE $table"); return time_sleep_until(time() + 1.01);`, "wp_")
	s.run(true, script("install.php"), standardUsers())
	s.setUp()
}

// Backup copies the site's tables, and returns what puts them back.
func (s *Site) Backup() (restore func()) {
	s.t.Helper()
	const copyTables = eachTable + `foreach ($tables as $from) {
			$to = $args[1] . substr($from, strlen($args[0]));
			foreach (["DROP TABLE IF EXISTS $to", "CREATE TABLE $to LIKE $from", "INSERT INTO $to SELECT * FROM $from"] as $query) $wpdb->query($query);
		}
		return true;`
	s.PHP(copyTables, "wp_", "backup_")
	users := []User{s.Admin, s.Editor, s.Author, s.Contributor, s.Subscriber}
	return func() {
		s.t.Helper()
		s.PHP(copyTables, "backup_", "wp_")
		s.Admin, s.Editor, s.Author, s.Contributor, s.Subscriber = users[0], users[1], users[2], users[3], users[4]
	}
}
