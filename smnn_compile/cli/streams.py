"""Print to a reader, such as `head`, that may stop reading. That changes no exit code."""

import os
import sys

import click


def echo(text: str | bytes, *, err: bool = False, nl: bool = True) -> bool:
    """Whether anyone is still reading."""
    try:
        click.echo(text, err=err, nl=nl)
    except BrokenPipeError:
        # Python flushes the stream once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), (sys.stderr if err else sys.stdout).fileno())
        return False
    return True
