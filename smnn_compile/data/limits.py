"""How large a dataset may be."""

from smnn_compile.errors import TooLargeError

MAX_ROWS = 10_000_000
MAX_FEATURES = 10_000
MAX_CELLS = 200_000_000  # rows × features
MAX_CLASSES = 2_000
MAX_CATEGORIES = 200  # of one column
MAX_ALL_CATEGORIES = 2_000
MAX_LABEL_LENGTH = 500  # and of a category
MAX_LINE_LENGTH = 1_000_000
MAX_COLUMNS = 2 * MAX_FEATURES  # of a table, counting those that are left out


def most_rows(features: int) -> int:
    return min(MAX_ROWS, MAX_CELLS // max(features, 1))


def check_size(rows: int, features: int) -> None:
    if features > MAX_FEATURES:
        raise TooLargeError(
            f"{features:,} features are past the limit of {MAX_FEATURES:,}. Use fewer columns."
        )
    if rows > most_rows(features):
        raise TooLargeError(
            f"The data is past the limit of {most_rows(features):,} rows for {features:,} "
            "features. Use a sample of the rows."
        )


def check_width(columns: int) -> None:
    if columns > MAX_COLUMNS:
        check_size(0, columns)
