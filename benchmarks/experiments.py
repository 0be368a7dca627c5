"""How often generated experiments are judged wrongly, and what judging one costs."""

from benchmarks.bench import Bench, cpu_seconds
from recommender.experiments.analysis import OUTCOMES, analyse
from recommender.experiments.simulation import simulate
from schemas.experiments import Claim
from schemas.settings.experiments import Arm, ExperimentSettings

BY_DEFAULT = False
SETTINGS = ExperimentSettings(experiment="generated", arms={"a": Arm(), "b": Arm()})


def trials(runs: int, sessions: int, lift: float) -> list[list[Claim]]:
    return [analyse(*simulate(SETTINGS, sessions, seed, lift), SETTINGS).claims for seed in range(runs)]


def run(bench: Bench) -> None:
    for sessions in (2000, 10_000):
        alarms = [any(claim.significant for claim in claims) for claims in trials(1000, sessions, 0)]
        what = f"A/A runs of {sessions:,} sessions with any significant claim, of 1,000"
        bench.report(what, 100 * sum(alarms) / len(alarms), "%")

    planted = trials(100, 40_000, 0.2)
    for outcome, claims in zip(OUTCOMES, zip(*planted, strict=True), strict=True):
        found = sum(claim.significant and (claim.lift or 0) > 0 for claim in claims)
        bench.report(f"A planted 20% lift in {outcome} is found, in 100 runs of 40,000 sessions", found, "%")

    for sessions in (100_000, 1_000_000):
        bench.report(f"Analysis of {sessions:,} sessions", analysis_seconds(sessions), "CPU s")


def analysis_seconds(sessions: int) -> float:
    events, exposures = simulate(SETTINGS, sessions, seed=0)
    return cpu_seconds(lambda: analyse(events, exposures, SETTINGS), repeats=1)
