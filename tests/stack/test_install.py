"""An installed copy does the main job, far from the checkout."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def run(*command, cwd):
    result = subprocess.run(list(map(str, command)), cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_and_serves_through_kafka(source, shop, tmp_path):
    run(sys.executable, "-m", "venv", "env", cwd=tmp_path)
    pip, python, firstview = (tmp_path / "env" / "bin" / name for name in ("pip", "python", "firstview"))
    if source == "wheel":
        run(pip, "wheel", "--no-deps", ROOT, cwd=tmp_path)
    run(pip, "install", next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"), cwd=tmp_path)
    installed = Path(
        run(python, "-c", "import workers; print(workers.__path__[0])", cwd=tmp_path).strip()
    ).parent
    tracked = run("git", "ls-files", "schemas", "recommender", "streams", "workers", "firstview", cwd=ROOT)
    assert installed.is_relative_to(tmp_path)
    assert [name for name in tracked.split() if not (installed / name).exists()] == []

    cut = int(shop.events["timestamp"].quantile(0.9))
    shop.between(None, cut).events.write_parquet(tmp_path / "history.parquet")
    shop.between(cut, None).events.write_parquet(tmp_path / "test.parquet")
    run(firstview, "train", "history.parquet", "--out", "model", cwd=tmp_path)
    evaluate = ("evaluate", "test.parquet", "--model", "model", "--lists", "lists.jsonl", "--via", "kafka")
    run(firstview, *evaluate, cwd=tmp_path)
    lists = [json.loads(line) for line in (tmp_path / "lists.jsonl").read_text().splitlines()]
    assert len(lists) > 100 and all(len(each["items"]) == 20 for each in lists)
