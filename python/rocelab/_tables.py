"""The program's CSV tables as DataFrames."""

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pandas import DataFrame

# A name stays text, even if it is `007` or `NA`.
_TEXT = [
    "activity",
    "cause_peer",
    "from",
    "gpu",
    "kind",
    "last_gpu",
    "node",
    "path",
    "peer",
    "peer_nic",
    "status",
    "to",
    "workload",
]
# The quote that keeps a spreadsheet from taking a user's text for a formula.
_QUOTE = r"^'(?=\s*[=+\-@])"


def require_pandas() -> None:
    try:
        import pandas  # noqa: F401
    except ImportError as cause:
        raise ImportError(
            "tables need pandas, as in the extra rocelab[pandas]"
        ) from cause


def read(text: bytes, name: str) -> "DataFrame":
    require_pandas()
    import pandas

    columns = _TEXT if name == "flows" else [*_TEXT, "step"]
    table = pandas.read_csv(
        io.BytesIO(text),
        dtype=dict.fromkeys(columns, str),
        keep_default_na=False,
        na_values=[""],
    )
    for column in table.columns:
        if column in ("workload", "step") and column in columns:
            table[column] = table[column].str.replace(_QUOTE, "", regex=True)
        elif column not in columns and table.empty:
            table[column] = table[column].astype(float)
    return table
