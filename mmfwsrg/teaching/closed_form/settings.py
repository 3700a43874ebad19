"""The config's `closed_form`."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmfwsrg.errors import UserError
from mmfwsrg.options import Positive


@dataclass(frozen=True)
class Settings:
    encoder: str = 'facebook/dinov2-small'
    layers: Sequence[int] = (3, 6, 9)
    ridge: Positive = 0.1
    """What is added to each feature's variance, as a share of it."""
    false_alarms: Positive = 0.15
    """The share of cases in which the background may pass for the disease."""

    def __post_init__(self) -> None:
        if self.false_alarms > 1:
            raise UserError(f"closed_form's false_alarms is a share, not {self.false_alarms}.")
