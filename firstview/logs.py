"""Logs as one JSON object a line, on standard error."""

import logging
from datetime import UTC, datetime

import msgspec

OUR_PACKAGES = ("schemas", "recommender", "streams", "workers", "firstview")
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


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


def start_logging(process: str, level: str) -> None:
    """Libraries never log below warnings: their debug lines hold records and credentials."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter(process))
    handler.setLevel(level.upper())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    for package in OUR_PACKAGES:
        logging.getLogger(package).setLevel(level.upper())
