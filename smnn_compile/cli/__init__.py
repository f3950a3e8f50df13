"""The command line: the only code that prints. Heavy imports wait until a command runs."""

import io
import signal
import sys
from collections.abc import Sequence

import click

from smnn_compile.cli.commands import cli
from smnn_compile.cli.streams import echo
from smnn_compile.display import printable
from smnn_compile.errors import InputError, VerificationError

BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.exit(run(arguments))


def run(arguments: Sequence[str] | None) -> int:
    """Run one command, and turn whatever went wrong into a message and an exit code."""
    try:
        code = cli.main(arguments, "smnn-compile", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        echo(error.format_message(), err=True)
        return BAD_INPUT
    except click.ClickException as error:
        return _fail(error.format_message())
    except InputError as error:
        return _fail(str(error))
    except VerificationError as error:
        return _fail(f"{error} Nothing was written. This is a fault in smnn-compile.", code=1)
    except SystemExit as error:
        # click's way to say that the reader of --help or --version has gone.
        if error.code != 1:
            raise
        return 0
    except OSError as error:
        return _fail(f"{error.filename or 'Writing failed'}: {error.strerror}.")
    except MemoryError:
        return _fail("Out of memory. Use fewer rows, or fewer --vertices.")
    except click.Abort:
        return _fail("Interrupted.", code=128 + signal.SIGINT)
    return code or 0


def _fail(message: str, code: int = BAD_INPUT) -> int:
    echo(f"Error: {printable(message)}", err=True)
    return code
