"""Filling the page. Jinja escapes every value, so names and log lines stay text."""

from datetime import UTC, datetime
from importlib import resources

from ansible_collections.rackrail.vllm.plugins.module_utils.proof import words as proof_words
from rackrail.bench import words
from rackrail.bench.figures import Benchmark
from rackrail.cluster import Cluster
from rackrail.errors import RackrailError
from rackrail.evaluate.record import Evaluation
from rackrail.report import shapes
from rackrail.results import Plan, Report


def page_of(
    cluster: Cluster,
    health: Report,
    benchmark: Benchmark | None = None,
    limit: str | None = None,
    evaluation: Evaluation | None = None,
) -> str:
    """A cluster that cannot be planned, as with a node down, still gets its page."""
    plan: Plan | str
    try:
        plan = cluster.plan(limit=limit)
    except RackrailError as error:
        plan = str(error)
    return html_page(plan, health, benchmark, evaluation)


def html_page(
    plan: Plan | str, health: Report, benchmark: Benchmark | None = None, evaluation: Evaluation | None = None
) -> str:
    """`plan` may be the reason why there is none."""
    import jinja2  # noqa: PLC0415 - Importing it would slow the start of every other verb.

    engine = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = engine.from_string(resources.files(__package__).joinpath("page.html").read_text("utf-8"))
    now = datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC")
    results = {"plan": plan, "health": health, "benchmark": benchmark, "evaluation": evaluation}
    return template.render(**results, shapes=shapes, words=words, proof_words=proof_words, now=now)
