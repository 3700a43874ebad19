import json

import pytest
import torch
import transformers

from mmfwsrg.errors import UserError
from mmfwsrg.text.embeddings import embed_like, embed_names


@pytest.fixture
def old_bert(tmp_path):
    """A repository as BERT's were once saved: no model type, safetensors or tokenizer.json."""
    words = ['[PAD]', '[UNK]', '[CLS]', '[SEP]', '[MASK]', 'macular', 'edema', 'cyst']
    sizes = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8)
    sizes['vocab_size'] = len(words)
    model = transformers.BertModel(transformers.BertConfig(**sizes)).eval()
    torch.save(model.state_dict(), tmp_path / 'pytorch_model.bin')
    (tmp_path / 'config.json').write_text(json.dumps(sizes))
    (tmp_path / 'vocab.txt').write_text('\n'.join(words))
    return str(tmp_path), model


def test_a_name_is_the_mean_of_its_own_tokens(old_bert):
    folder, model = old_bert
    expected = model(torch.tensor([[2, 7, 3]])).last_hidden_state[0].mean(0)
    torch.testing.assert_close(embed_names(['macular edema', 'cyst'], folder)[1], expected)


def test_a_table_of_embeddings_names_what_it_lacks(tmp_path):
    (table := tmp_path / 'names.json').write_text('{"cyst": [1, 2]}')
    assert embed_names(['cyst'], str(table)).tolist() == [[1, 2]]
    with pytest.raises(UserError, match='edema'):
        embed_names(['edema'], str(table))


def test_missing_weights_are_an_error_not_random(old_bert, tmp_path):
    folder, model = old_bert
    torch.save(dict(list(model.state_dict().items())[1:]), tmp_path / 'pytorch_model.bin')
    with pytest.raises(UserError, match='would be random'):
        embed_names(['cyst'], folder)


@pytest.fixture
def cased(old_bert, tmp_path):
    (tmp_path / 'tokenizer_config.json').write_text('{"do_lower_case": false}')
    return old_bert[0]


def test_capitals_do_not_change_a_vector(cased):
    assert torch.equal(*embed_names(['Macular EDEMA', 'macular edema'], cased))


def test_a_name_that_the_encoder_cannot_read_is_an_error(cased):
    with pytest.raises(UserError, match="no tokens for a part of 'macular 水肿'"):
        embed_names(['macular 水肿'], cased)


def test_only_the_encoder_of_training_embeds_a_new_name(cased):
    known = dict(zip(['cyst', 'edema'], embed_names(['cyst', 'edema'], cased)))
    assert torch.equal(embed_like(known, ['Macular'], cased), embed_names(['macular'], cased))
    with pytest.raises(UserError, match='not the text encoder that trained'):
        embed_like({name: x.flip(0) for name, x in known.items()}, ['macular'], cased)


def test_a_sentence_transformers_own_pooling_is_used(old_bert, tmp_path):
    (tmp_path / '1_Pooling').mkdir()
    (tmp_path / '1_Pooling/config.json').write_text('{"pooling_mode_cls_token": true}')
    expected = old_bert[1](torch.tensor([[2, 7, 3]])).last_hidden_state[:, 0]
    torch.testing.assert_close(embed_names(['cyst'], old_bert[0]), expected)
