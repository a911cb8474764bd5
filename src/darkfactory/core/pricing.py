"""What model calls cost."""

from pydantic import ConfigDict, Field, NonNegativeFloat, PositiveInt

from darkfactory.core.contract import Contract

MILLION = 1_000_000
CACHE_WRITE_FACTOR = 1.25


class Usage(Contract):
    """Tokens as the provider counts them. The three kinds of input do not overlap."""

    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0

    @property
    def all_input(self) -> int:
        return self.input + self.cache_write + self.cache_read


class Price(Contract):
    """US dollars per million tokens."""

    model_config = ConfigDict(allow_inf_nan=False)

    input: NonNegativeFloat
    """For input that is not cached. Writing to the cache costs a quarter more."""
    output: NonNegativeFloat
    """For output, thinking included."""
    cache_read: NonNegativeFloat
    """For cached input."""
    long_prompt_tokens: PositiveInt = MILLION
    """Where the price of long prompts begins."""
    long_prompt_factor: float = Field(default=1, ge=1)
    """Multiplies the whole call when its input exceeds `long_prompt_tokens`."""

    def of(self, usage: Usage) -> float:
        factor = self.long_prompt_factor if usage.all_input > self.long_prompt_tokens else 1
        fresh = (usage.input + usage.cache_write * CACHE_WRITE_FACTOR) * self.input
        return factor * (fresh + usage.cache_read * self.cache_read + usage.output * self.output) / MILLION


_OPUS = Price(input=4, output=20, cache_read=0.2)
_SONNET = Price(input=2, output=10, cache_read=0.2)

# Where published figures disagree, the higher one stands, so a limit is never overrun unseen.
PRICES = {
    "claude-opus-5-6": _OPUS,
    "claude-opus-5-5": _OPUS,
    "claude-sonnet-5-6": _SONNET,
    "claude-sonnet-5-5": _SONNET,
    "claude-haiku-5-5": Price(
        input=0.1, output=0.5, cache_read=0.01, long_prompt_tokens=100_000, long_prompt_factor=5
    ),
    "claude-fable-5-1": Price(input=10, output=50, cache_read=0.25),
}
