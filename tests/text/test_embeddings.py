import json

import pytest
import torch
import transformers

from mmfwsrg.errors import UserError
from mmfwsrg.text.embeddings import embed_names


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
