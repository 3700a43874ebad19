"""Disease names as vectors."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn.functional import cosine_similarity

from mmfwsrg.errors import UserError
from mmfwsrg.files import read_json

Pooling = Literal['mean', 'cls']
SAME_VECTOR = 0.999
"""The cosine above which two vectors differ only by the machine's arithmetic."""


def embed_names(names: Sequence[str], encoder: str) -> Tensor:
    """(C, D). `encoder` is a hub name, a model's folder, or a JSON file from name to vector.

    Capitals do not count, though to a cased model "Cyst" is another word than "cyst".
    """
    if encoder.endswith('.json'):
        return _look_up(names, Path(encoder))
    return _encode([name.lower() for name in names], encoder, _pooling(encoder))


def embed_like(known: Mapping[str, Tensor], names: Sequence[str], encoder: str) -> Tensor:
    """Only if `encoder` gives the `known` names the vectors that the model was trained with."""
    if encoder.endswith('.json'):
        table, vectors = _table(Path(encoder)), embed_names(names, encoder)
        listed = {name: x for name, x in known.items() if name.lower() in table}
        has_width = all(len(x) == vectors.shape[1] for x in known.values())
        if has_width and (not listed or _agree(listed, embed_names(list(listed), encoder))):
            return vectors
    else:
        lowered = [name.lower() for name in known]
        # Checkpoints from before 0.3.0 took the mean, of the names as they were typed.
        for spelling, pooling in ((lowered, _pooling(encoder)), (list(known), 'mean')):
            if _agree(known, _encode(spelling, encoder, pooling, strict=False)):
                return _encode([name.lower() for name in names], encoder, pooling)
    raise UserError(
        f'{encoder} is not the text encoder that trained this model: it gives the seen diseases '
        'other vectors. Give --text-encoder the one that was used.'
    )


def _agree(known: Mapping[str, Tensor], vectors: Tensor) -> bool:
    stored = torch.stack(list(known.values()))
    return stored.shape == vectors.shape and bool(
        cosine_similarity(stored, vectors).min() > SAME_VECTOR
    )


def _encode(names: Sequence[str], encoder: str, pooling: str, strict: bool = True) -> Tensor:
    tokenizer, model = load_encoder(encoder)
    inputs = tokenizer(list(names), padding=True, return_tensors='pt')
    mask = inputs['attention_mask']
    for name, ids, real in zip(names, inputs['input_ids'], mask.bool()):
        if strict and tokenizer.unk_token_id in ids[real].tolist():
            raise UserError(
                f'The text encoder {encoder} has no tokens for a part of {name!r}, so its vector '
                'would mean nothing. Use an English name, or an encoder that can read it, with '
                'its tokenizer files.'
            )
    with torch.no_grad():
        states = model(**inputs).last_hidden_state.float()
    return (
        states[:, 0] if pooling == 'cls' else (states * mask[..., None]).sum(1) / mask.sum(1, True)
    )


@cache
def _pooling(encoder: str) -> Pooling:
    """A sentence-transformers model states its own."""
    from transformers.utils import cached_file

    load_encoder(encoder)
    try:
        path = cached_file(encoder, '1_Pooling/config.json')
    except OSError:
        return 'mean'
    return 'cls' if path and read_json(Path(path)).get('pooling_mode_cls_token') else 'mean'


def _table(path: Path) -> dict[str, Any]:
    content = read_json(path)
    if not isinstance(content, dict):
        raise UserError(f'{path} must map names to lists of equally many numbers.')
    return {name.lower(): vector for name, vector in content.items()}


def _look_up(names: Sequence[str], path: Path) -> Tensor:
    table = _table(path)
    if missing := [name for name in names if name.lower() not in table]:
        raise UserError(f'{path} has no embedding for {missing}. Add them to the file.')
    try:
        return torch.tensor([list(table[name.lower()]) for name in names], dtype=torch.float32)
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
        tokenizer.pad_token, tokenizer.padding_side = (
            tokenizer.pad_token or tokenizer.eos_token,
            'right',
        )
        return tokenizer, (model.get_encoder() if config.is_encoder_decoder else model).eval()
    except (OSError, ValueError) as error:
        raise UserError(
            f'The text encoder {encoder!r} could not be loaded: {str(error).splitlines()[0]}\n'
            'Check the name and the network, or give a local folder or a JSON file of name '
            'embeddings: --cfg-options text_encoder=PATH, or --text-encoder PATH for teach.'
        ) from error
