"""What commands print: results on stdout, progress on stderr."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ..optics import Progress
from .outcome import add_to_json

START, BENCH, PHASE, LEARNING = PANELS = (
    "Start here",
    "At the bench",
    "From frames to phase",
    "SLM sweeps and learning",
)


class Report:
    """A command's output. With `--json`, stdout holds the JSON alone and the rest goes to stderr.

    Text is printed as it is: brackets in a user's file name are never read as markup.
    """

    def __init__(self, as_json: bool = False) -> None:
        from rich.console import Console

        self._as_json = as_json
        self._console = Console(stderr=as_json, markup=False, emoji=False, highlight=False)

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def table(self, columns: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        from rich import box
        from rich.table import Table

        table = Table(*columns, box=box.SIMPLE_HEAD)
        for row in rows:
            table.add_row(*map(str, row))
        self._console.print(table)

    def data(self, fields: dict[str, Any]) -> None:
        """They are printed when the command ends, also if it then fails."""
        if self._as_json:
            add_to_json(fields)


@contextmanager
def progress_bar(title: str) -> Iterator[Progress]:
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(title, total=1)
        yield Progress(
            lambda done, text: bar.update(task, completed=done, description=text or title)
        )
