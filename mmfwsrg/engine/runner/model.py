"""Any module as the runner wants it."""

from collections.abc import Callable
from typing import Any

from mmengine.model import BaseDataPreprocessor, BaseModel
from torch import nn

from mmfwsrg.models.extractor import Losses


class AsArguments(BaseDataPreprocessor):
    def forward(self, data: Any, training: bool = False) -> tuple[Any]:
        return (data,)


class RunnerModel(BaseModel):
    """`loss` takes a batch. `predict` takes all validation data, and gives the metrics' samples."""

    def __init__(
        self,
        model: nn.Module,
        loss: Callable[[Any], Losses] | None = None,
        predict: Callable[[Any], Any] | None = None,
    ) -> None:
        super().__init__(data_preprocessor=AsArguments())
        self.model = model
        # EMAHook copies this module, and would copy whatever a bound method belongs to.
        self.run = lambda data, mode: (loss if mode == 'loss' else predict)(data)  # type: ignore[misc]

    def init_weights(self) -> None:
        """They are in place already, and DDP has shared them."""

    def forward(self, data: Any, mode: str) -> Any:
        return self.run(data, mode)
