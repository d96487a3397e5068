"""The one price of a call. The search, GRPO's reward and the choice of a checkpoint all pay it."""

PRICE = 0.05  # as a share of what the episode gains, so that giving up never pays


def after_calls(value: float, calls: float, price: float = PRICE) -> float:
    return float(value * (1 - price) ** calls)
