"""Disease names as vectors."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json


def embed_names(names: Sequence[str], encoder: str) -> Tensor:
    """(C, D). `encoder` is a hub name, a model's folder, or a JSON file from name to vector."""
    if encoder.endswith('.json'):
        return _look_up(names, Path(encoder))
    tokenizer, model = load_encoder(encoder)
    inputs = tokenizer(list(names), padding=True, return_tensors='pt')
    with torch.no_grad():
        states = model(**inputs).last_hidden_state.float()
    mask = inputs['attention_mask'][..., None]
    return (states * mask).sum(1) / mask.sum(1)


def _look_up(names: Sequence[str], path: Path) -> Tensor:
    try:
        table = dict(read_json(path))
        if missing := [name for name in names if name not in table]:
            raise UserError(f'{path} has no embedding for {missing}. Add them to the file.')
        return torch.tensor([list(table[name]) for name in names], dtype=torch.float32)
    except (TypeError, ValueError):
        raise UserError(f'{path} must map names to lists of equally many numbers.') from None


@cache
def load_encoder(encoder: str) -> tuple[Any, Any]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        # Older BERT repositories, BioBERT's among them, may not state their model type.
        settings, _ = transformers.PretrainedConfig.get_config_dict(encoder)
        config = transformers.AutoConfig.for_model(**{'model_type': 'bert', **settings})
        options = dict(config=config, trust_remote_code=False)
        tokenizer = transformers.AutoTokenizer.from_pretrained(encoder, **options)
        model, info = transformers.AutoModel.from_pretrained(
            encoder, output_loading_info=True, **options
        )
        if missing := sorted(key for key in info['missing_keys'] if 'pooler' not in key):
            raise ValueError(f'it lacks weights such as {missing[0]}, which would be random.')
        return tokenizer, model.eval()
    except (OSError, ValueError) as error:
        raise UserError(
            f'The text encoder {encoder!r} could not be loaded: {str(error).splitlines()[0]}\n'
            'Check the name and the network, or give a local folder or a JSON file of name '
            'embeddings: --cfg-options text_encoder=PATH, or --text-encoder PATH for teach.'
        ) from error
