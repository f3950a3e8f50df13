"""The release. Every file records the one that wrote it."""

VERSION = "0.5.1"
