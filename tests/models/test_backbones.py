import pytest
import torch
from tiny import make_cases, make_model
from torch import nn

from mmfwsrg.errors import UserError
from mmfwsrg.models.backbones.frozen import FrozenEncoder
from mmfwsrg.models.backbones.resnet import FoldedResNet
from mmfwsrg.models.backbones.tiles import tiled
from mmfwsrg.structures.tensors import CaseBatch


@pytest.mark.parametrize(('depth', 'indices'), [(18, (0, 1, 2, 3)), (50, (2,))])
def test_a_resnet_declares_its_true_widths_and_strides(depth, indices):
    backbone = FoldedResNet(depth, indices)
    maps = backbone(torch.zeros(1, 3, 64, 64))
    assert backbone.out_channels == [level.shape[1] for level in maps]
    assert backbone.out_strides == [64 // level.shape[2] for level in maps]


@pytest.mark.parametrize('shape', [(32, 32), (72, 104), (8, 200)])
def test_tiles_give_the_maps_of_the_whole_picture(shape):
    fine, coarse, sizes = nn.Conv2d(3, 2, 3, 2, 1), nn.Conv2d(2, 2, 3, 2, 1), []

    def network(pixels):
        sizes.append(max(pixels.shape[2:]))
        return [x := fine(pixels), coarse(x)]

    pixels = torch.randn(2, 3, *shape)
    pieces = tiled(network, pixels, 32, 8)
    assert max(sizes) <= 48
    torch.testing.assert_close(list(pieces), network(pixels))


def test_each_tile_brings_its_own_share_of_proposals():
    frames = make_cases((2, 2)).frames.repeat(1, 1, 2, 3)
    found = [
        make_model('fwsrg_plus_r18', **tile).detect(CaseBatch([], frames))
        for tile in ({}, {'model.tile': 64})
    ]
    assert found[1].proposals.shape[1] == 6 * found[0].proposals.shape[1]
    assert found[1].scores.shape[1] == 6 * found[0].scores.shape[1]


def save_hub_model(kind, folder):
    import transformers

    if kind.startswith('timm/'):
        import timm

        model = timm.create_model(kind.removeprefix('timm/'))
        timm.models._hub.save_for_hf(model, folder, safe_serialization=True)
    else:
        sizes = dict(hidden_size=16, num_hidden_layers=3, num_attention_heads=2, patch_size=8)
        config = transformers.AutoConfig.for_model(kind, **sizes)
        transformers.AutoModel.from_config(config).save_pretrained(folder)
        pixels = '{"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}'
        (folder / 'preprocessor_config.json').write_text(pixels)
    return str(folder)


@pytest.mark.parametrize(
    'kind', ['dinov2', 'dinov2_with_registers', 'vit', 'timm/test_resnet', 'timm/test_vit']
)
def test_any_kind_of_encoder_gives_a_grid_and_is_stored_whole(kind, tmp_path):
    encoder = FrozenEncoder.from_pretrained(save_hub_model(kind, tmp_path), [1, 2])
    picture = torch.rand(2, 3, 4 * encoder.stride, 40 * encoder.stride) * 255
    assert (cells := encoder(picture)).shape[:3] == (2, 4, 40) and cells.isfinite().all()
    torch.save(encoder.to_plain(), tmp_path / 'stored')
    assert torch.equal(FrozenEncoder(**torch.load(tmp_path / 'stored'))(picture), cells)


@pytest.mark.parametrize(
    'config',
    [{'_attn_implementation': 'a/b'}, {'architecture': 'hf-hub:a/b'}, {'model_args': {'a': 1}}],
)
def test_a_stored_encoder_cannot_name_code_to_fetch(config):
    with pytest.raises(UserError, match='foreign code'):
        FrozenEncoder('edited', [1], config, [], [], {})
