"""The command that says what a study's questions leave untested."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

import leadline
from leadline.cli import options
from leadline.cli.printing import print_json, print_table, print_text
from leadline.core.phrases import counted, some

if TYPE_CHECKING:
    from leadline.studies.readiness.coverage.gaps import Gap

MOST_GAPS = 15


@click.command("coverage")
@click.option("--slices", type=int, default=5, show_default=True, help="Years to sample for each defect.")
@click.option("--seed", type=int, default=0, help="The same seed plants the same defects.")
@options.held_out
@options.as_json
@options.overrides
def coverage_command(
    slices: int, seed: int, held_out: bool, as_json: bool, overrides: tuple[str, ...]
) -> None:
    """Say what the questions leave untested, by planting defects in views of the release."""
    from leadline.core.findings import Table

    found = leadline.question_coverage(*overrides, slices=slices, seed=seed, held_out=held_out)
    if as_json:
        print_json(found.to_json())
        return
    print_text(
        f"On release {found.release}, {counted(found.questions, 'question')} noticed {found.whole} "
        f"defects in a whole column or table, and {found.sliced} in one slice.\n"
        "A slice is a year, or a category where there are no dates. "
        f"Up to {slices} were sampled for each defect and column, with seed {seed}."
    )
    if found.not_run:
        print_text(
            f"Left out: {counted(found.not_run, 'question')} with no SQL, or no value on this release. "
            "The gaps may be smaller than they look."
        )
    if found.held_out:
        print_text(f"Left out: {counted(found.held_out, 'held-out question')}, which --held-out counts.")
    kinds = [(kind.replace("_", " "), *map(str, counts.values())) for kind, counts in found.kinds.items()]
    print_table(Table("Defects noticed", ["Defect", "Whole", "One slice"], kinds))
    if not found.gaps:
        print_text("\nNo planted defect went unnoticed.")
        return
    gaps = [
        (
            each.table,
            each.column or "(its rows)",
            each.questions,
            str(each.whole),
            str(each.sliced),
            "; ".join(_missed(each)),
        )
        for each in found.gaps[:MOST_GAPS]
    ]
    columns = ["Table", "Column", "Read by", "Whole", "One slice", "Missed"]
    print_table(Table("Gaps, the largest first", columns, gaps))
    more = f"--json lists all {len(found.gaps):,} gaps. " * (len(found.gaps) > MOST_GAPS)
    print_text(f"\n{more}`leadline questions draft` fills the largest first.")


def _missed(gap: "Gap") -> Iterator[str]:
    if not (gap.whole.noticed or gap.sliced.noticed):
        yield "everything"
        return
    if whole := [kind.replace("_", " ") for kind, slices in gap.missed.items() if None in slices]:
        yield f"{some(whole)} throughout"
    if slices := sorted(each for own in gap.missed.values() for each in own if each is not None):
        yield f"defects in {some(slices, 5)}"
