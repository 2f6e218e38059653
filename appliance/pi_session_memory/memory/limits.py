"""How many characters memory may take. The full sizes suit a large window; a small one shrinks them all."""

import msgspec


class Limits(msgspec.Struct, frozen=True):
    block: int = 4_000
    working_set: int = 3_000
    allowance: int = 40_000  # all blocks between two compactions
    tool_reply: int = 16_000


FULL = Limits()
SMALLEST = 600  # below this, the wrapper leaves no room for an excerpt


def limits_for(window: int | None) -> Limits:
    """The limits for a context window of `window` tokens."""
    if not window:
        return FULL
    return Limits(
        block=min(FULL.block, max(SMALLEST, window // 8)),
        working_set=min(FULL.working_set, max(SMALLEST, window // 8)),
        allowance=min(FULL.allowance, max(SMALLEST, window * 5 // 16)),
        tool_reply=min(FULL.tool_reply, max(SMALLEST, window // 4)),
    )
