"""A comparison of change-mappings as plain text."""

from collections.abc import Iterator

from leadline.studies.harmonization.mappings.comparison import MappingComparison, SemanticScores
from leadline.table_diff.criteria import printable


def describe(comparison: MappingComparison) -> str:
    top_level = comparison.top_level
    counts = {
        **comparison.exact,
        "categories": comparison.categories,
        "top-level fields": (sum(top_level.values()), len(top_level)),
    }
    lists = {
        "Top-level fields that differ": [field for field, same in top_level.items() if not same],
        "Categories that the candidate lacks": comparison.missing_categories,
        "Categories that the gold lacks": comparison.extra_categories,
    }
    lines = [f"The mappings {'are equal' if comparison.equal else 'differ'}."]
    if not comparison.same_decision:
        lines.append("One excludes the dataset and the other does not.")
    lines += ["", "Exact matches", *(f"  {name:22}{same}/{total}" for name, (same, total) in counts.items())]
    lines += [f"{heading}: {', '.join(names)}" for heading, names in lists.items() if names]
    if comparison.semantic:
        lines += _semantic_lines(comparison.semantic)
    lines += [f"Format: {problem}" for problem in comparison.problems]
    return "\n".join(map(printable, lines))


def _semantic_lines(scores: SemanticScores) -> Iterator[str]:
    yield ""
    yield "Transformation types"
    yield f"  precision {scores.precision:.3f}, recall {scores.recall:.3f}, F1 {scores.f1:.3f}"
    for category, types in scores.types.items():
        if types.gold != types.candidate:
            gold, candidate = (", ".join(names) or "nothing" for names in (types.gold, types.candidate))
            yield f"  {category}: the gold has {gold}; the candidate has {candidate}"
