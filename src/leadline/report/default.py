"""The report of a study that defines only its cases and how to grade them."""

from collections.abc import Sequence

from leadline.core.evaluations import Evaluation
from leadline.core.findings import Findings
from leadline.core.plans import AnyStudy
from leadline.core.results import CORRECT, Result
from leadline.report.build import build_findings
from leadline.report.contrasts import ladder_json
from leadline.report.declaration import Declaration, ladder
from leadline.results.table import ResultsTable


def default_findings(study: AnyStudy, results: Sequence[Result]) -> Findings:
    """Every score that was given, led by the first of the headline that has a value."""
    table = ResultsTable.of(Evaluation(study, results))
    given = [
        name for name in dict.fromkeys([*study.headline, *table.score_names]) if name in table.score_names
    ]
    names = sorted(given, key=lambda name: not table.case_means(name)) or [*study.headline]
    contrasts = ladder(table.cells, names[0]) if table.is_share(names[0]) else []
    return build_findings(
        Declaration(
            title=study.config.title or study.config.name,
            table=table,
            scores={name: study.headline.get(name, name) for name in names},
            plotted=max(1, sum(bool(table.case_means(name)) for name in study.headline)),
            contrasts=contrasts,
            trial_filters=("status", CORRECT),
            numbers=ladder_json(contrasts),
        )
    )
