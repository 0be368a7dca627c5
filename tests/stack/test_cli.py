import json
import logging
import runpy
import subprocess
import sys
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path

from support import run_cli

from firstview.cli import COMMANDS
from firstview.logs import JsonFormatter, Repeats
from firstview.progress import progress_bars
from schemas.settings import Settings

DOCS = Path(__file__).parents[2] / "docs"


def test_help_lists_every_command_without_importing_anything_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "firstview", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(f"\n  {name} " in result.stdout for name in COMMANDS)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "polars", "numba", "lightgbm", "faust", "aiohttp", "aiokafka", "rich"}


def test_version_from_a_folder_with_unrelated_packages(tmp_path):
    (tmp_path / "schemas.py").write_text("raise SystemExit('the wrong schemas')")
    command = [sys.executable, "-m", "firstview", "--version"]
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == f"firstview {version('firstview')}\n"


def test_bad_input_is_one_plain_line():
    result = run_cli("worker", "scorer")
    assert result.returncode == 2
    assert result.stderr.startswith("Error: ") and result.stderr.count("\n") == 1
    assert "FIRSTVIEW_KAFKA" in result.stderr


def test_a_log_record_is_one_json_line_with_its_fields():
    record = logging.makeLogRecord({"msg": "two\n%s", "args": ("lines",), "where": Path("a"), "count": 3})
    line = JsonFormatter("scorer").format(record)
    assert "\n" not in line
    expected = {"message": "two\nlines", "process": "scorer", "where": "a", "count": 3}
    assert json.loads(line).items() >= expected.items()


def test_a_librarys_repeats_are_thinned_out_but_ours_are_not():
    def passed(name):
        repeats = Repeats()
        records = [logging.makeLogRecord({"name": name, "created": 100 + second}) for second in range(7)]
        return [record.created for record in records if repeats.filter(record)]

    assert passed("aiokafka.conn") == [100, 105]
    assert len(passed("streams.clients")) == 7


def test_progress_off_a_terminal_names_each_step_once(capsys):
    with progress_bars() as progress:
        assert [list(progress(range(2), "Reading [a]")) for _ in range(2)] == [[0, 1], [0, 1]]
    assert capsys.readouterr() == ("", "Reading [a]\n")


def test_the_settings_page_is_current_and_explains_every_setting():
    page = (DOCS / "settings.md").read_text()
    assert page == runpy.run_path(str(DOCS / "settings.py"))["page"](), "Run `make docs`"
    rows = [line.split("|") for line in page.splitlines() if line.startswith("| `")]
    explained = {row[1].strip(" `") for row in rows if row[-2].strip()}
    assert {field.name for field in fields(Settings)} <= explained
