"""A private single-node Apache Kafka (KRaft) on loopback, downloaded by Maven."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
import uuid
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from kafka import KafkaAdminClient

from ops.demo.servers.base import Server
from ops.demo.servers.ports import HOST, find_free_port
from ops.demo.servers.process import Process, UnavailableError, run_setup_command

VERSION = "4.4.0"

POM = f"""\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>vestnik</groupId>
  <artifactId>demo</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId>
      <artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <!-- Without a logging backend, the broker reports no errors. -->
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>
</project>
"""

JAVA_COMMAND = ("java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")

SINGLE_NODE_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "group.min.session.timeout.ms": "1000",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "log.cleaner.dedupe.buffer.size": str(2**24),
    # A broker that was killed cannot register again until its old session expires.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "4000",
}


class KafkaServer(Server):
    """Has a PLAINTEXT listener on `port`. `listeners` adds others, as `{"SASL_SSL": port}`."""

    def __init__(
        self,
        directory: Path,
        *,
        port: int | None = None,
        listeners: Mapping[str, int] | None = None,
        properties: Mapping[str, str] | None = None,
    ) -> None:
        java_version = re.search(r'version "(\d+)', subprocess.getoutput("java -version"))
        if not java_version or int(java_version[1]) < 17:
            raise UnavailableError("Kafka needs Java 17: sudo apt-get install default-jre-headless")
        self.directory = directory.absolute()
        self.port = port or find_free_port()
        self.bootstrap_servers = f"{HOST}:{self.port}"
        self._java_command = (*JAVA_COMMAND, "-cp", f"{download_jars()}/*")
        self._config_file = self.directory / "server.properties"
        self._process: Process | None = None

        ports = {"PLAINTEXT": self.port, "CONTROLLER": find_free_port(), **(listeners or {})}
        config = {
            **SINGLE_NODE_PROPERTIES,
            "listeners": ",".join(f"{name}://{HOST}:{port}" for name, port in ports.items()),
            "listener.security.protocol.map": ",".join(
                f"{name}:{name.replace('CONTROLLER', 'PLAINTEXT')}" for name in ports
            ),
            "controller.quorum.voters": f"1@{HOST}:{ports['CONTROLLER']}",
            # Relative, because Java reads this file as Latin-1 and `directory` may be non-ASCII.
            "log.dirs": "data",
            **(properties or {}),
        }
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._config_file.write_text("".join(f"{key}={value}\n" for key, value in config.items()))

    def start(self) -> None:
        if self._process and self._process.is_running:
            return
        if not (self.directory / "data" / "meta.properties").exists():
            run_setup_command(
                [
                    *(*self._java_command, "kafka.tools.StorageTool", "format"),
                    *("--cluster-id", uuid.uuid4().hex[:22], "--config", self._config_file),
                ],
                error_message="Kafka could not format its storage",
                cwd=self.directory,
            )
        process = self._process = Process(
            [*self._java_command, "kafka.Kafka", self._config_file],
            self.directory / "kafka.log",
            cwd=self.directory,
        )
        process.wait_until_ready(lambda: "Kafka Server started" in process.output, name="Kafka")

    def stop(self, *, immediate: bool = False) -> None:
        """Shut down cleanly, or send SIGKILL if `immediate` is true."""
        if self._process and immediate:
            self._process.kill()
        elif self._process:
            self._process.stop()

    def create_topics(self, *names: str, partitions: int = 1) -> None:
        """Create the topics in `names` that do not exist, and wait for their metadata."""
        options = {"num_partitions": partitions, "replication_factor": 1}
        with closing(KafkaAdminClient(bootstrap_servers=self.bootstrap_servers)) as admin:
            if missing := set(names) - set(admin.list_topics()):
                admin.create_topics(dict.fromkeys(missing, options), wait_for_metadata=True)


def get_jars_directory() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "vestnik" / f"kafka-{VERSION}"


def download_jars() -> Path:
    """Download Kafka's jars into the user's cache if they are absent, and return the directory."""
    directory = get_jars_directory()
    directory.parent.mkdir(parents=True, exist_ok=True)
    with (directory.parent / "kafka.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if directory.exists():
            return directory
        if not shutil.which("mvn"):
            raise UnavailableError("Kafka is fetched by Maven: sudo apt-get install maven")
        with tempfile.TemporaryDirectory(dir=directory.parent) as project:
            Path(project, "pom.xml").write_text(POM)
            run_setup_command(
                ["mvn", "--batch-mode", "--quiet", "dependency:copy-dependencies"],
                error_message="Maven could not download Kafka",
                cwd=project,
            )
            Path(project, "target", "dependency").rename(directory)
    return directory
