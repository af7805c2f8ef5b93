"""The ``hepstatlim`` command. Each subcommand imports the statistics only when it runs."""

import sys
import warnings
from collections.abc import Callable, Sequence
from io import TextIOWrapper

from cyclopts import App, Parameter

from hepstatlim import __version__
from hepstatlim.cli import analyses, convert, diagnostics, restyle, scans, single, studies
from hepstatlim.cli.output import as_typed, discard_output
from hepstatlim.model.errors import FitError, InputError, StatisticsWarning

_BROKEN_PIPE = 141  # the status of a program that SIGPIPE ended

app = App(
    name="hepstatlim",
    help="Confidence limits for particle physics, each with its error.",
    version=__version__,
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_none",
)
_COMMANDS: tuple[Callable[..., None], ...] = (
    scans.example,
    analyses.init,
    analyses.check,
    analyses.tables,
    scans.scan,
    restyle.plot,
    scans.p_values,
    single.limit,
    single.interval,
    single.test,
    single.significance,
    single.fit,
    diagnostics.diagnose,
    studies.compare,
    studies.coverage,
    convert.convert,
)
for position, command in enumerate(_COMMANDS):
    app.command(command, sort_key=position)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command. A failure that the user can mend ends in one message, not a traceback."""
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # an ASCII terminal has no ±
    with warnings.catch_warnings(action="default", category=StatisticsWarning):
        warnings.showwarning = _show_warning
        try:
            app(arguments)
            sys.stdout.flush()
        except BrokenPipeError:  # the reader, such as head, has what it wanted
            discard_output()
            raise SystemExit(_BROKEN_PIPE) from None
        except (InputError, FitError) as error:
            _fail(str(error))
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print("warning:", *as_typed(str(message)).split(), file=sys.stderr)


def _fail(message: str) -> None:
    print("error:", as_typed(message), file=sys.stderr)
    raise SystemExit(1)
