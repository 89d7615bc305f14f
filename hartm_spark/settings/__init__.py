"""Validated settings."""

from hartm_spark.settings.layers import parse_assignments, parse_settings, parse_yaml
from hartm_spark.settings.schema import (
    MAX_TOPICS,
    MAX_WEIGHT,
    READING_KEYS,
    Format,
    LevelSettings,
    Limits,
    ModalitySettings,
    Rule,
    Seed,
    SeedPath,
    Settings,
    Strength,
    Training,
)

__all__ = [
    "MAX_TOPICS",
    "MAX_WEIGHT",
    "READING_KEYS",
    "Format",
    "LevelSettings",
    "Limits",
    "ModalitySettings",
    "Rule",
    "Seed",
    "SeedPath",
    "Settings",
    "Strength",
    "Training",
    "parse_assignments",
    "parse_settings",
    "parse_yaml",
]
