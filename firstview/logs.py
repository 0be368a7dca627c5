"""Logs as one JSON object a line, on standard error."""

import logging
import re
from datetime import UTC, datetime

import msgspec

OUR_PACKAGES = ("schemas", "recommender", "streams", "workers", "firstview")
REPEAT_SECONDS = 5
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}
# A new broker takes a moment to get a coordinator and leaders. aiokafka complains, and tries again.
_NOT_YET = re.compile("Marking the coordinator dead|GroupCoordinatorNotAvailable|offsets from .*NotLeader")


class JsonFormatter(logging.Formatter):
    """Whatever a call passes as `extra` becomes fields of the line."""

    def __init__(self, process: str) -> None:
        super().__init__()
        self._process = process

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": self._process,
            "logger": record.name,
            "message": record.getMessage(),
        }
        line |= {name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS}
        if record.exc_info:
            line["error"] = self.formatException(record.exc_info)
        return msgspec.json.encode(line, enc_hook=str).decode()


class Repeats(logging.Filter):
    """Lets each line of a library log once in a while. In an outage some would log 100 times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._last: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        if record.name.partition(".")[0] in OUR_PACKAGES:
            return True
        place = (record.pathname, record.lineno)
        if record.created - self._last.get(place, 0) < REPEAT_SECONDS:
            return False
        self._last[place] = record.created
        return True


def start_logging(process: str, level: str) -> None:
    """Libraries never log below warnings: their debug lines hold records and credentials."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(process))
    handler.addFilter(Repeats())
    handler.setLevel(level.upper())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for name in ("aiokafka.consumer.group_coordinator", "aiokafka.consumer.fetcher"):
        logging.getLogger(name).addFilter(lambda record: not _NOT_YET.search(record.getMessage()))
    for package in OUR_PACKAGES:
        logging.getLogger(package).setLevel(level.upper())
