"""A comparison in a few lines of Markdown, which read well in a terminal too."""

import pandas as pd

_HEADER = (
    "solver",
    "version",
    "links",
    "statuses",
    "median distance",
    "worst distance",
    "worst violation",
    "set-up (s)",
    "median solve (s)",
)
_MOST_REASONS = 10


def summary(table: pd.DataFrame) -> str:
    """A line for each solver and link mode, then the reasons for the failed rows."""
    groups = table.groupby(["solver", "version", "links"], sort=False)
    cells = [_HEADER, *((*key, *_measures(rows)) for key, rows in groups)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, tuple("-" * width for width in widths))
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]

    failed = table[table["status"] == "failed"]
    if len(failed):
        lines += ["", "Failed:"]
    for row in failed.head(_MOST_REASONS).itertuples():
        lines.append(f"- {row.case}, {row.solver}, links {row.links}: {row.reason}")
    if len(failed) > _MOST_REASONS:
        lines.append(f"- and {len(failed) - _MOST_REASONS} more")
    return "\n".join(lines)


def _measures(rows: pd.DataFrame) -> list[str]:
    counts = rows["status"].value_counts()
    answered = rows[rows["status"] != "failed"]
    numbers = (
        (answered["distance"].dropna().median(), ".1e"),
        (answered["distance"].max(), ".1e"),
        (answered["violation"].max(), ".1e"),
        (rows["setup_s"].sum(min_count=1), ".2f"),
        (answered["solve_s"].median(), ".3g"),
    )
    return [
        ", ".join(f"{count} {status}" for status, count in counts.items()),
        *("" if pd.isna(value) else format(value, style) for value, style in numbers),
    ]
