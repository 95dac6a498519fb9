"""A real WordPress, run from Debian's packages."""

import getpass
import json
import os
import shutil
from pathlib import Path
from subprocess import check_output
from typing import Any
from uuid import uuid4

from ops.demo.servers.base import Server
from ops.demo.servers.ports import HOST, is_listening
from ops.demo.servers.process import Process, UnavailableError, run_setup_command

WORKER_COUNT = 4
SOURCE_DIRECTORY = Path(__file__).parent

# Disabled, so that WordPress cannot open connections regardless of its settings.
NETWORK_FUNCTIONS = "fsockopen,stream_socket_client,curl_exec,curl_multi_exec,mail"
PHP_COMMAND = ("php", "-d", "allow_url_fopen=0", "-d", f"disable_functions={NETWORK_FUNCTIONS}")


class WordPressServer(Server):
    """Runs php -S on loopback, and MariaDB on a Unix socket. `home` is the site's public URL."""

    def __init__(self, directory: Path, *, port: int, home: str) -> None:
        self.port = port
        self._directory = directory.absolute()
        self._site = self._directory / "site"
        self._plugins = self._site / "wp-content" / "mu-plugins"
        self._socket = self._directory / "db.sock"
        self._environment = os.environ | {"WP_HOME": home, "WP_SOCKET": str(self._socket)}
        self._processes: list[Process] = []

    def start(self) -> None:
        if self._processes:
            return
        mariadb = _find_mariadb()
        if is_first_start := not self._site.exists():
            self._copy_site()
        self._start_database(mariadb)
        if is_first_start:
            command = (*PHP_COMMAND, SOURCE_DIRECTORY / "install.php", self._site)
            run_setup_command(
                command, error_message="WordPress could not be installed", env=self._environment
            )
        self._start_php()

    def stop(self) -> None:
        while self._processes:
            self._processes.pop().kill()

    def run_php(self, code: str) -> Any:
        """Run `code` as a function body with WordPress loaded, and return its result."""
        bootstrap = f"require '{self._site}/wp-load.php';"
        return self._evaluate(f"{bootstrap} echo json_encode((function () {{ {code} }})());")

    def run_sql(self, query: str) -> Any:
        connect = "new mysqli('localhost', 'root', '', 'wordpress', 0, getenv('WP_SOCKET'))"
        return self._evaluate(
            f"$db = {connect}; $db->set_charset('utf8mb4'); $rows = $db->query($argv[1]);"
            "echo json_encode($rows === true ? [] : $rows->fetch_all(MYSQLI_ASSOC));",
            query,
        )

    def add_user(self, name: str, role: str) -> str:
        """Create a user with `role`, and return an application password."""
        return str(
            self.run_php(f"""
                $id = wp_insert_user(['user_login' => '{name}', 'role' => '{role}',
                                      'user_pass' => wp_generate_password()]);
                $created = WP_Application_Passwords::create_new_application_password(
                    $id, ['name' => 'Vestnik']);
                return WP_Application_Passwords::chunk_password($created[0]);
            """)
        )

    def add_plugin(self, code: str) -> None:
        (self._plugins / f"{uuid4()}.php").write_text(f"<?php {code}")

    def clear_content(self) -> None:
        """Remove the posts, images, tags and plugins, and keep the users."""
        for plugin in self._plugins.iterdir():
            plugin.unlink()
        shutil.rmtree(self._site / "wp-content" / "uploads", ignore_errors=True)
        self.run_sql("DELETE FROM wp_posts")
        self.run_sql(
            "DELETE wp_terms, wp_term_taxonomy FROM wp_terms JOIN wp_term_taxonomy"
            " USING (term_id) WHERE taxonomy = 'post_tag'"
        )

    def _evaluate(self, code: str, *arguments: str) -> Any:
        return json.loads(
            check_output([*PHP_COMMAND, "-r", code, *arguments], env=self._environment)
        )

    def _copy_site(self) -> None:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        source = cache / "vestnik/wordpress/usr/share/wordpress"
        if not source.exists():
            raise UnavailableError("WordPress is not unpacked: run make test-wordpress")
        self._directory.mkdir(parents=True, exist_ok=True)
        self._directory.chmod(0o700)  # The database asks for no password.
        shutil.copytree(source, self._site, symlinks=True)
        shutil.copy(SOURCE_DIRECTORY / "wp-config.php", self._site)
        self._plugins.mkdir()
        (self._directory / "db").mkdir()

    def _start_database(self, mariadb: str) -> None:
        self._socket.unlink(missing_ok=True)
        command = [
            *(mariadb, "--no-defaults", "--skip-networking", "--skip-grant-tables"),
            *(f"--datadir={self._directory / 'db'}", f"--socket={self._socket}"),
            *(f"--user={getpass.getuser()}", "--innodb-flush-log-at-trx-commit=0"),
        ]
        database = Process(command, self._directory / "mariadb.log")
        self._processes.append(database)
        database.wait_until_ready(
            lambda: "ready for connections" in database.output, name="MariaDB"
        )

    def _start_php(self) -> None:
        php = Process(
            [*PHP_COMMAND, "-S", f"{HOST}:{self.port}", "-t", self._site],
            self._directory / "php.log",
            env=self._environment | {"PHP_CLI_SERVER_WORKERS": str(WORKER_COUNT)},
        )
        self._processes.append(php)
        php.wait_until_ready(lambda: is_listening(self.port), name="PHP")


def _find_mariadb() -> str:
    mariadb = shutil.which("mariadbd") or shutil.which("mariadbd", path="/usr/sbin")
    if not (mariadb and shutil.which("php")):
        raise UnavailableError("WordPress needs PHP and MariaDB: run make test-wordpress")
    return mariadb
