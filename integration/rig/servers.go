package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
)

// The sockets of the shared servers, in the run folder.
const (
	databaseSocket     = "mariadb.sock"
	phpSocket          = "php.sock"
	benchmarkPHPSocket = "php-benchmark.sock"
)

// servers starts MariaDB and php-fpm, and returns the run folder.
var servers = sync.OnceValues(func() (string, error) {
	dir, err := runDir()
	if err != nil {
		return "", err
	}
	if err := startDatabase(dir); err != nil {
		return "", err
	}
	return dir, startPHP(dir)
})

// startDatabase runs MariaDB with MyISAM tables alone. A database is then a folder of files, so
// a fresh one is a copy, and the server needs no installed system tables.
func startDatabase(dir string) error {
	program, err := findProgram("mariadbd")
	if err != nil {
		return err
	}
	data := filepath.Join(dir, "databases")
	if err := os.Mkdir(data, 0o700); err != nil {
		return err
	}
	cmd := exec.Command(program, "--no-defaults", "--datadir="+data, "--tmpdir="+dir,
		"--socket="+filepath.Join(dir, databaseSocket), "--skip-networking", "--skip-grant-tables",
		"--skip-innodb", "--default-storage-engine=MyISAM", "--skip-sync-frm",
		"--character-set-server=utf8mb4", "--max-allowed-packet=128M", "--table-open-cache=400")
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--user=root")
	}
	return startShared(cmd, filepath.Join(dir, databaseSocket))
}

// The second pool is the benchmark's: its figures are stated for four workers.
const phpConfig = `[global]
error_log = %[1]s/php.sock.log
daemonize = no

[tests]
listen = %[1]s/` + phpSocket + `
pm = static
pm.max_children = 24

[benchmark]
listen = %[1]s/` + benchmarkPHPSocket + `
pm = static
pm.max_children = 4
`

func startPHP(dir string) error {
	program, err := findProgram("php-fpm", "php-fpm[0-9]*")
	if err != nil {
		return err
	}
	config, uncached := filepath.Join(dir, "php-fpm.conf"), filepath.Join(dir, "uncached")
	if err := os.WriteFile(config, fmt.Appendf(nil, phpConfig, dir), 0o600); err != nil {
		return err
	}
	// WordPress's files never change, and a site's own files are never cached, so a test may rewrite a plugin at any time.
	if err := os.WriteFile(uncached, []byte(dir+"/\n"), 0o600); err != nil {
		return err
	}
	cmd := exec.Command(program, "--fpm-config", config, "--allow-to-run-as-root")
	for _, setting := range []string{
		"opcache.enable=1", "opcache.validate_timestamps=0", "opcache.file_update_protection=0",
		"opcache.memory_consumption=256", "opcache.blacklist_filename=" + uncached,
		"memory_limit=512M", "post_max_size=128M", "upload_max_filesize=128M", "max_execution_time=0",
		"display_errors=0", "log_errors=1",
	} {
		cmd.Args = append(cmd.Args, "-d", setting)
	}
	return startShared(cmd, filepath.Join(dir, phpSocket))
}

func startShared(cmd *exec.Cmd, socket string) error {
	p, err := startProcess(cmd, socket+".log")
	if err != nil {
		return err
	}
	atShutdown(func() { p.stop(syscall.SIGKILL) })
	return p.await(func() bool { return accepts("unix", socket) })
}
