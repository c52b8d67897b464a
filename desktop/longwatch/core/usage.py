"""What model calls used and cost."""

from datetime import date, timedelta

from longwatch.core.record import Record


class Usage(Record):
    input_tokens: int = 0
    """All tokens sent, those read from or written to the cache included."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost: float | None = 0.0
    """US dollars, or None when the price of any part is unknown."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class Spent(Record):
    """One model's usage on one day."""

    day: date
    model: str
    usage: Usage


class Spending(Record):
    first: date
    last: date
    spent: tuple[Spent, ...]
    """One for each model on each day that it was used."""

    @property
    def days(self) -> list[date]:
        return [self.first + timedelta(days) for days in range((self.last - self.first).days + 1)]

    def by_model(self) -> dict[str, list[Spent]]:
        """Group the usage by model, with the model that used the most tokens first."""
        models: dict[str, list[Spent]] = {}
        for each in self.spent:
            models.setdefault(each.model, []).append(each)
        return dict(sorted(models.items(), key=lambda item: -sum(each.usage.tokens for each in item[1])))
