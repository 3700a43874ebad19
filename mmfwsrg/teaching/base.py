"""What every way of teaching offers."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar, Self

from mmfwsrg.models import ReportGenerator
from mmfwsrg.models.lesions import Lesions
from mmfwsrg.structures import Case
from mmfwsrg.structures.tensors import CaseBatch, Detections

from .assessment import Assessment
from .support import Support


class Teacher(ABC):
    """A model together with what it was taught. It never changes: each call gives a new one."""

    network: ReportGenerator
    """The weights that a checkpoint stores, and whose detector looks at the frames."""
    assessments: Mapping[str, Assessment]
    needs_data: ClassVar[bool] = False
    """Whether the method in full includes the training cases, so that `test` gives them."""

    @property
    def model(self) -> ReportGenerator:
        """`network`, knowing every disease, seen or taught."""
        return self.network

    @abstractmethod
    def add(
        self,
        supports: Sequence[Support],
        cases: Sequence[Case] = (),
        seed: int = 0,
        assess: bool = False,
    ) -> Self:
        """Teaches each disease, in place of a taught one of its name.

        `cases` are training cases that have none of them. With `assess`, each is sure to get an
        entry in `assessments`.
        """

    @abstractmethod
    def remove(self, names: Collection[str]) -> Self:
        """Without these taught diseases."""

    @abstractmethod
    def score(
        self, batch: CaseBatch, found: Detections, allowed: Collection[str] | None = None
    ) -> list[Lesions]:
        """Each case's lesions, seen and taught, given what `network` detected in the batch."""

    def look_alikes(self, support: Support) -> set[str]:
        """Other taught diseases that claim this one's examples, beyond those in its assessment."""
        return set()

    def set_precision(self, amp: bool | None) -> None:
        """bfloat16 if `amp`, and with None wherever the hardware has it."""
        self.network.extractor.amp = amp

    def to_plain(self) -> dict[str, Any]:
        """What a checkpoint stores besides `network`."""
        return {'assessments': {name: x.to_json() for name, x in self.assessments.items()}}
