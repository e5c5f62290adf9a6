"""What an administrator chooses. A conversation keeps a copy from its start."""

from typing import Annotated

from pydantic import Field

from scanloop.records.documents import WHOLE, Document


class Budget(Document):
    turns: Annotated[int, Field(ge=2, le=100, title="Turns"), WHOLE] = 20
    tokens: Annotated[
        int, Field(ge=50_000, le=20_000_000, title="Tokens, cached ones too"), WHOLE
    ] = 500_000
    dollars: float = Field(2, gt=0, le=1_000, title="Cost, in dollars")
    seconds: float = Field(300, ge=1, le=3_600, title="Working time, in seconds")


class Prices(Document):
    """In dollars for a million tokens."""

    input: float = Field(5, gt=0, le=10_000, title="Input")
    output: float = Field(25, gt=0, le=10_000, title="Output")
    cache_write: float = Field(6.25, gt=0, le=10_000, title="Cache write")
    cache_read: float = Field(0.5, gt=0, le=10_000, title="Cache read")


class Setup(Document):
    model: str = Field(min_length=1, max_length=200)
    tools: list[str] = []
    actions: list[str] = []
    strict: bool = True
    budget: Budget = Budget()
    prices: Prices = Prices()
