"""A rule as rows of field, comparison and value. Whatever rows cannot say stays as text in a row of its own."""

from scanloop.builder.english import sentence
from scanloop.builder.parts import Names, Part
from scanloop.builder.reading import from_text
from scanloop.builder.writing import to_text

__all__ = ["Names", "Part", "from_text", "sentence", "to_text"]
