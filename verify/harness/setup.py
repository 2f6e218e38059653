"""Running `/memory setup` as a user does."""

from verify.harness.pi import Notification, Pi, until

SETUP_SECONDS = 3 * 3600.0  # fitting the gates takes longest


def set_up(pi: Pi, choice: str) -> Notification:
    before = len(pi.notifications)
    pi.command(f"/memory setup {choice}")
    return outcome(pi, before)


def outcome(pi: Pi, start: int) -> Notification:
    """The notice that ends a setup, from `pi.notifications[start]` on."""

    def ended() -> Notification | None:
        return next((it for it in pi.notifications[start:] if "is set up" in it.message or it.level == "error"), None)

    return until(ended, "the setup to end", SETUP_SECONDS)
