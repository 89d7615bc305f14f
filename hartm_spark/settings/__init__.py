"""Validated settings."""

from hartm_spark.settings.layers import parse_assignments, parse_given, parse_settings, parse_yaml
from hartm_spark.settings.schema import (
    MAX_WEIGHT,
    READING_KEYS,
    STORED_KEYS,
    Format,
    Limits,
    ModalitySettings,
    Settings,
)
from hartm_spark.settings.training import MAX_TOPICS, LevelSettings, Rule, Seed, SeedPath, Strength, Training

__all__ = [
    "MAX_TOPICS",
    "MAX_WEIGHT",
    "READING_KEYS",
    "STORED_KEYS",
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
    "parse_given",
    "parse_settings",
    "parse_yaml",
]
