import pytest
from typer.testing import CliRunner

from firstview.cli import build_app
from recommender.generate import START_MS, generate_shop
from schemas.events import DAY_MS


@pytest.fixture(scope="session")
def later():
    """Two further weeks of the shop that `model_folder` was trained on."""
    return generate_shop(sessions=200, products=300, seed=1, days=14, start_ms=START_MS + 50 * DAY_MS)


@pytest.fixture(scope="session")
def later_file(later, tmp_path_factory):
    path = tmp_path_factory.mktemp("later") / "later.parquet"
    later.events.write_parquet(path)
    return path


@pytest.fixture(scope="session")
def command():
    """Runs `firstview` in this process, where the kernels are loaded already, and returns what it prints."""

    def run(*arguments, env=None):
        result = CliRunner().invoke(build_app(), list(map(str, arguments)), env=env, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run
