import json
import subprocess
import uuid
from collections.abc import Mapping
from pathlib import Path

from firstview.servers import fetch
from firstview.servers.server import LOOPBACK, Server, free_port
from schemas.errors import InputError

_ONE_SMALL_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
    "auto.create.topics.enable": "false",
    "offsets.topic.num.partitions": "1",
    "offsets.topic.replication.factor": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "group.initial.rebalance.delay.ms": "0",
    "log.cleaner.dedupe.buffer.size": str(16 << 20),
    "num.network.threads": "2",
    "num.io.threads": "2",
    # A killed broker may register again only when its session has run out.
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "5000",
}
_JAVA_OPTIONS = (
    "-XX:+UseSerialGC",
    "-XX:-UsePerfData",
    "-XX:+ExitOnOutOfMemoryError",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
)


class Kafka(Server):
    """Apache Kafka as one KRaft process. Its configuration, `properties`, may change before a start."""

    ready_line = "Kafka Server started"

    def __init__(self, folder: Path, durable: bool = True, heap: str = "512m") -> None:
        super().__init__(folder, durable)
        self.heap = heap
        controller = f"{LOOPBACK}:{free_port()}"
        self.properties = _ONE_SMALL_NODE | {
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": str(self.folder / "records"),
        }

    @property
    def address(self) -> str:
        return f"{LOOPBACK}:{self.port}"

    def prepare(self) -> list[str]:
        if "," in str(self.folder):
            raise InputError(f"Kafka cannot keep data in {self.folder}. Choose a path without a comma.")
        config = self.folder / "server.properties"
        config.write_text(_java_properties(self.properties))
        java = [str(fetch.java_home() / "bin" / "java"), *_JAVA_OPTIONS, f"-Xmx{self.heap}"]
        java += ["-cp", str(fetch.kafka_jars() / "*")]
        if not (self.folder / "records" / "meta.properties").exists():
            format_storage = ["kafka.tools.StorageTool", "format", "-t", uuid.uuid4().hex, "-c", str(config)]
            result = subprocess.run([*java, *format_storage], capture_output=True, text=True)
            if result.returncode:
                raise InputError(f"Kafka could not prepare {self.folder}:\n{result.stdout}{result.stderr}")
        return [*java, "kafka.Kafka", str(config)]


def _java_properties(properties: Mapping[str, str]) -> str:
    """Java reads these files as Latin-1 with JSON's escapes, which lets a path be in any script."""
    return "".join(f"{name}={json.dumps(value)[1:-1]}\n" for name, value in properties.items())
