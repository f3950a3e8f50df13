"""Reports in plain words. Each takes what `--json` prints."""

from smnn_compile.cli.reports.models import built, evaluated, exported, inspected, swept
from smnn_compile.cli.reports.verdicts import proved, verified

__all__ = ["built", "evaluated", "exported", "inspected", "proved", "swept", "verified"]
