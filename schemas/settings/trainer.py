from dataclasses import dataclass
from pathlib import Path

from schemas.errors import InputError

REFRESH_SECONDS = 5.0
MAX_DAYS = 36_500


@dataclass(frozen=True, kw_only=True)
class TrainerSettings:
    """How the model learns while it serves."""

    data: str | None = None
    """The folder for what must outlast a restart: the archive, the model store and local servers' data."""
    model_store: str | None = None
    """A shared folder or a URL, such as s3://bucket/path, for model versions. By default in `data`."""
    refresh_seconds: float = REFRESH_SECONDS
    """The trainer's pause between refreshes; under load, up to five times that. With 0 it only archives."""
    retrain_hours: float = 24.0
    """How often a new ranker is fitted and tried against the serving one. With 0, never."""
    archive_days: int = 90
    """How long the archive keeps events."""

    @property
    def round_seconds(self) -> float:
        return self.refresh_seconds or REFRESH_SECONDS

    def check_trainer(self) -> None:
        if not 0 <= self.refresh_seconds < float("inf"):
            raise InputError("refresh_seconds must be 0 or more.")
        if not self.retrain_hours >= 0:
            raise InputError("retrain_hours cannot be negative.")
        if not 1 <= self.archive_days <= MAX_DAYS:
            raise InputError(f"archive_days must be from 1 to {MAX_DAYS:,}.")
        model = getattr(self, "model", None)
        for name, folder in (("data", self.data), ("model_store", self.model_store)):
            if model and folder and "://" not in folder and _within(folder, model):
                raise InputError(f"{name} lies in the model's folder, which is never written to: move it.")


def _within(inner: str, outer: str) -> bool:
    return Path(inner).resolve().is_relative_to(Path(outer).resolve())
