"""The typed contents of pins.toml."""

import tomllib
from pathlib import Path

import msgspec


class Model(msgspec.Struct, frozen=True):
    repository: str
    revision: str
    files: dict[str, str]

    @property
    def name(self) -> str:
        return f"{self.repository} at {self.revision[:8]}"


class ConvertedModel(Model, frozen=True):
    converted: dict[str, str]  # made here from `files`, and all that is needed to run it


class Wheel(msgspec.Struct, frozen=True):
    version: str
    sha256: str
    files: dict[str, str]


class Laya(msgspec.Struct, frozen=True):
    repository: str
    commit: str
    version: str
    wheels: list[Wheel]


class Pins(msgspec.Struct, frozen=True):
    base_image: str
    embedder: Model
    multilingual: ConvertedModel
    checkpoint: Model
    stand_in_encoder: Model
    laya: Laya


PINS = msgspec.convert(tomllib.loads(Path(__file__).with_name("pins.toml").read_text("utf-8")), Pins)
