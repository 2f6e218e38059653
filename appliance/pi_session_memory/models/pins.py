"""The typed contents of pins.toml."""

import tomllib
from pathlib import Path

import msgspec


class Model(msgspec.Struct, frozen=True):
    repository: str
    revision: str
    files: dict[str, str]


class Pins(msgspec.Struct, frozen=True):
    embedder: Model


PINS = msgspec.convert(tomllib.loads(Path(__file__).with_name("pins.toml").read_text("utf-8")), Pins)
