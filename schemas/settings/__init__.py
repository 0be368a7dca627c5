"""Every setting, from flags, `FIRSTVIEW_*` variables and one TOML file."""

from dataclasses import dataclass

from schemas.settings.experiments import ExperimentSettings
from schemas.settings.gateway import GatewaySettings
from schemas.settings.pipeline import PipelineSettings
from schemas.settings.rules import RuleSettings
from schemas.settings.trainer import TrainerSettings
from schemas.settings.welcome import WelcomeSettings


@dataclass(frozen=True, kw_only=True)
class Settings(
    PipelineSettings, GatewaySettings, RuleSettings, TrainerSettings, ExperimentSettings, WelcomeSettings
):
    """One flat namespace: the field `api_key` is `FIRSTVIEW_API_KEY`, and `api_key` in the file."""
