"""Every setting, from flags, `FIRSTVIEW_*` variables and one TOML file."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_origin

import msgspec

from schemas.errors import InputError
from schemas.settings.experiments import ExperimentSettings
from schemas.settings.gateway import GatewaySettings
from schemas.settings.logs import LogSettings
from schemas.settings.pipeline import PipelineSettings
from schemas.settings.rules import RuleSettings
from schemas.settings.trainer import TrainerSettings
from schemas.settings.welcome import WelcomeSettings

VARIABLE_PREFIX = "FIRSTVIEW_"
CONFIG_VARIABLE = "FIRSTVIEW_CONFIG"
DEFAULT_FILE = Path("firstview.toml")


@dataclass(frozen=True, kw_only=True)
class Settings(
    LogSettings,
    WelcomeSettings,
    ExperimentSettings,
    TrainerSettings,
    RuleSettings,
    GatewaySettings,
    PipelineSettings,
):
    """One flat namespace: the field `api_key` is `FIRSTVIEW_API_KEY`, and `api_key` in the file."""

    def check(self) -> None:
        """Run each group's `check_*` method, for what a type cannot say."""
        for name in dir(self):
            if name.startswith("check_"):
                getattr(self, name)()


_TYPES: dict[str, Any] = {field.name: field.type for field in fields(Settings)}
SECRETS = frozenset(field.name for field in fields(Settings) if not field.repr)


def variable(name: str) -> str:
    return VARIABLE_PREFIX + name.upper()


def load_settings(config: str | Path | None = None, **flags: object) -> Settings:
    """Flags win over variables, and variables over the file. A flag that is None was not given."""
    values = {}
    for name, value, place in (*_from_file(config), *_from_variables(), *_from_flags(flags)):
        if name not in _TYPES:
            guesses = get_close_matches(name.lower(), _TYPES, n=1)
            hint = f"Did you mean `{guesses[0]}`?" if guesses else "docs/settings.md lists them all."
            raise InputError(f"{place} is not a setting. {hint}")
        try:
            values[name] = _convert(value, _TYPES[name])
        except msgspec.DecodeError as error:
            raise InputError(f"{place} is wrong: {error}") from None
    settings = Settings(**values)
    settings.check()
    return settings


def _convert(value: object, kind: Any) -> Any:
    """Text stands for a table as JSON, and for a list as JSON or with commas between."""
    if isinstance(value, str) and get_origin(kind) is tuple and not value.lstrip().startswith("["):
        value = [part.strip() for part in value.split(",") if part.strip()]
    elif isinstance(value, str) and get_origin(kind) in (tuple, dict):
        value = msgspec.json.decode(value)
    return msgspec.convert(value, kind, strict=False)


def _from_file(config: str | Path | None) -> Iterator[tuple[str, object, str]]:
    named = config or os.environ.get(CONFIG_VARIABLE)
    if not named and not DEFAULT_FILE.exists():
        return
    path = Path(named or DEFAULT_FILE)
    syntax = msgspec.json if path.suffix == ".json" else msgspec.toml
    try:
        table = syntax.decode(path.read_text("utf-8-sig"), type=dict[str, Any])
    except (OSError, ValueError, msgspec.DecodeError) as error:
        raise InputError(f"Cannot read settings from {path}: {error}") from None
    for name, value in table.items():
        yield name, value, f"`{name}` in {path}"


def _from_variables() -> Iterator[tuple[str, object, str]]:
    for name, text in os.environ.items():
        if name.startswith(VARIABLE_PREFIX) and name != CONFIG_VARIABLE and text:
            yield name.removeprefix(VARIABLE_PREFIX).lower(), text, name


def _from_flags(flags: dict[str, object]) -> Iterator[tuple[str, object, str]]:
    for name, value in flags.items():
        if value is not None:
            yield name, str(value) if isinstance(value, Path) else value, f"--{name.replace('_', '-')}"
