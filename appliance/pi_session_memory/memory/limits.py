"""How many characters memory may take. The full sizes suit a large window; a small one shrinks them all."""

import msgspec


class Limits(msgspec.Struct, frozen=True):
    block: int = 4_000
    working_set: int = 12_000
    opening: int = 1_500  # a new session's working set, beside the pins
    reminder: int = 1_000
    allowance: int = 40_000  # all blocks and reminders between two compactions
    tool_reply: int = 16_000


FULL = Limits()
SMALLEST = 600  # below this, the wrapper leaves no room for an excerpt


def limits_for(window: int | None) -> Limits:
    """The limits for a context window of `window` tokens."""
    if not window:
        return FULL

    def share(full: int, sixteenths: int) -> int:
        return min(full, max(SMALLEST, window * sixteenths // 16))

    return Limits(
        block=share(FULL.block, 2),
        working_set=share(FULL.working_set, 2),
        opening=share(FULL.opening, 2),
        reminder=share(FULL.reminder, 2),
        allowance=share(FULL.allowance, 5),
        tool_reply=share(FULL.tool_reply, 4),
    )
