"""Makes a Kafka connection that was just reset fail as any broken one does.

Writing to it raises RuntimeError under uvloop, which aiokafka does not expect. That would end the client's
metadata task unnoticed, and whatever next asked for the brokers would wait for ever.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from aiokafka.conn import AIOKafkaConnection, CloseReason
from aiokafka.errors import KafkaConnectionError


def survive_resets() -> None:
    for name in ("send", "_send_sasl_token"):
        setattr(AIOKafkaConnection, name, _guarded(getattr(AIOKafkaConnection, name)))


def _guarded(write: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(write)
    def guarded(connection: AIOKafkaConnection, *args: Any, **kwargs: Any) -> Any:
        try:
            return write(connection, *args, **kwargs)
        except RuntimeError as error:
            if type(error) is not RuntimeError:  # aiokafka's own errors derive from it.
                raise
            connection.close(reason=CloseReason.CONNECTION_BROKEN)
            raise KafkaConnectionError(f"The connection to {connection.host} was reset") from error

    return guarded
