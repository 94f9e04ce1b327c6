"""A workbook's numbers whose format shows a currency."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True, slots=True, eq=False)
class CurrencyFormat:
    """Compared by identity, which is faster, since one is counted for every cell."""

    currency: str
    decimals: int
    groups_thousands: bool
    positive: tuple[str, str]
    """The texts before and after the digits."""
    negative: tuple[str, str]

    def read(self, number: float) -> "Money":
        money = Money(number)
        money.format = self
        return money

    def show(self, number: float) -> str:
        """As Excel shows it, but never rounded."""
        digits = Decimal(f"{abs(number):.15g}")
        decimals = max(self.decimals, len(f"{digits:f}".partition(".")[2]))
        before, after = self.negative if number < 0 else self.positive
        return f"{before}{digits:{',' if self.groups_thousands else ''}.{decimals}f}{after}".strip()


class Money(float):
    __slots__ = ("format",)
    format: CurrencyFormat
