"""The report as one HTML page that needs no script and no other file."""

from importlib.resources import files

from jinja2 import StrictUndefined, Template

from recommender.evaluation.report import Report
from recommender.evaluation.sections import overview, sections


def page(report: Report) -> str:
    source = files("recommender.evaluation").joinpath("page.html").read_text("utf-8")
    template: Template = Template(source, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return template.render(report=report, overview=overview(report), sections=sections(report))
