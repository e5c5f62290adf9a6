"""The rule language: parsed, type-checked, and evaluated in three-valued logic."""

from scanloop.rules.nodes import Clock
from scanloop.rules.parser import RuleError
from scanloop.rules.rule import Rule

__all__ = ["Clock", "Rule", "RuleError"]
