"""`teach`, `forget` and `info`, with the tiny encoder."""

import json
import sys

import pytest
import torch
from running import ROOT, edited_copy, process, read, refusal, renamed, verb
from tiny import UNHEARD

from mmfwsrg.apis import ReportInferencer
from mmfwsrg.demo.pipeline import write_support
from mmfwsrg.engine.checkpoint import load_checkpoint
from mmfwsrg.engine.teaching import training_cases
from mmfwsrg.structures import Disease


@pytest.fixture(scope='module')
def cases(angiograms):
    return sorted((angiograms / 'images').iterdir())[:24]


@pytest.fixture(scope='module')
def lessons(tmp_path_factory, angiograms, tested, support):
    """Three folders, of a disease each."""
    folder, folders = tmp_path_factory.mktemp('lessons'), [support]
    drawn = read(tested / 'protocol.json')['draws'][0]['support']
    for name in ('stellate staining', 'linear hemorrhage'):

        def keep(coco, name=name):
            [own] = [c['id'] for c in coco['categories'] if c['name'] == name]
            coco['annotations'] = [a for a in coco['annotations'] if a['category_id'] == own]

        write_support(
            edited_copy(angiograms, folder / f'all {name}', keep), drawn[name], folder / name
        )
        folders.append(folder / name)
    return folders


def test_the_order_of_lessons_does_not_matter(trained, lessons, cases, tmp_path):
    def in_turn(name, folders):
        path = trained / 'model.pth'
        for number, folder in enumerate(folders):
            verb('teach', path, folder, '--out', path := tmp_path / f'{name}{number}.pth')
        return ReportInferencer(path)(cases)

    verb('teach', trained / 'model.pth', *lessons, '--out', tmp_path / 'once.pth')
    at_once = ReportInferencer(tmp_path / 'once.pth')(cases)
    assert in_turn('forward', lessons) == in_turn('backward', lessons[::-1]) == at_once
    assert (
        len({x['disease'] for r in at_once for x in r['lesions']} & {UNHEARD[0], lessons[1].name})
        == 2
    )


def test_forget_restores_the_earlier_reports(trained, taught, lessons, cases, tmp_path):
    verb('teach', taught, lessons[1], '--out', tmp_path / 'two.pth')
    verb('forget', tmp_path / 'two.pth', lessons[1].name, '--out', tmp_path / 'one.pth')
    verb('forget', tmp_path / 'two.pth', lessons[1].name, UNHEARD[0], '--out', tmp_path / 'no.pth')
    paths = trained / 'model.pth', taught, *(tmp_path / f'{n}.pth' for n in ('two', 'one', 'no'))
    base, first, two, one, none = (ReportInferencer(path)(cases) for path in paths)
    assert none == base != first == one != two


@pytest.mark.parametrize(
    ('name', 'words'), [('focal leakage', 'was trained on'), ('quokka', "mean 'quokka spot'")]
)
def test_only_a_taught_disease_is_forgotten(name, words, taught, tmp_path):
    assert words in refusal('forget', taught, name, '--out', tmp_path / 'new.pth')


def test_a_taught_name_is_replaced(trained, taught, lessons, cases, tmp_path, capsys):
    other = renamed(lessons[1], tmp_path / 'other', UNHEARD[0])
    verb('teach', taught, other, '--out', tmp_path / 'again.pth')
    assert 'is replaced' in capsys.readouterr().out
    fresh = ReportInferencer(trained / 'model.pth')
    fresh.teach(other)
    assert ReportInferencer(tmp_path / 'again.pth')(cases) == fresh(cases)


def test_teaching_needs_only_the_checkpoint(trained, support, tmp_path):
    content = torch.load(trained / 'model.pth')
    content['text_encoder'] = content['closed_form']['settings']['encoder'] = 'gone'
    torch.save(content, tmp_path / 'model.pth')
    offline = dict(HF_HUB_OFFLINE='1', HF_HOME=str(tmp_path / 'empty'))
    words = [tmp_path / 'model.pth', support, '--out', tmp_path / 'new.pth', '--import', 'tiny']
    done = process(sys.executable, ROOT / 'tools/teach.py', *words, **offline)
    assert done.stderr == '' and 'Left out in turn' in done.stdout
    taught = torch.load(tmp_path / 'new.pth')
    assert all(torch.equal(value, taught['weights'][k]) for k, value in content['weights'].items())
    assert taught['encoder']['weights']['embedder.embedder.convolution.weight'].dtype == torch.half


def test_frames_without_a_box_are_examples_of_absence_unless_unannotated(
    trained, support, tmp_path, capsys
):
    def unbox(coco):
        first, second = coco['images'][:2]
        gone = first['id'], second['id']
        coco['annotations'] = [a for a in coco['annotations'] if a['image_id'] not in gone]
        second['annotated'] = False

    fewer = edited_copy(support, tmp_path / 's', unbox)
    verb('teach', trained / 'model.pth', fewer, '--out', tmp_path / 'new.pth')
    assert (
        'on 3 frames, and 1 frame without a box as examples of absence' in capsys.readouterr().out
    )


def test_training_frames_join_as_examples_of_absence(trained, support, angiograms):
    inferencer = ReportInferencer(trained / 'model.pth')
    inferencer.teach(support, data=angiograms)
    assert inferencer.assessments[UNHEARD[0]].absences == 40 and inferencer.taught == {
        UNHEARD[0]: 5
    }


def test_a_report_that_asserts_the_new_disease_is_no_example_of_absence(
    trained, angiograms, tmp_path
):
    train = read(trained / 'protocol.json')['train']
    added = dict(zip(train, [' Two quokka spots.', ' A large QS.', ' No quokka spot.']))

    def mention(coco):
        for case in coco['cases']:
            case['report'] += added.get(case['id'], '')

    data, new = edited_copy(angiograms, tmp_path / 'data', mention), Disease(UNHEARD[0], ('QS',))
    cases = training_cases(load_checkpoint(trained / 'model.pth'), data, [new])
    assert [case.id for case in cases] == train[2:]


def test_the_papers_steps_fine_tune_with_data_and_are_assessed_left_out(
    imprinting, support, angiograms, tmp_path, capsys
):
    verb('teach', imprinting, support, '--out', tmp_path / 'new.pth', '--data', angiograms)
    old, new = (load_checkpoint(p).model.extractor for p in (imprinting, tmp_path / 'new.pth'))
    assert not torch.equal(old.rpn_head.conv.weight, new.rpn_head.conv.weight)
    [line] = [line for line in capsys.readouterr().out.splitlines() if 'Left out in turn' in line]
    verb('info', tmp_path / 'new.pth')
    assert line.strip() in capsys.readouterr().out


def outside(coco):
    for box in coco['annotations']:
        box['bbox'] = [500, 500, 20, 20]


@pytest.mark.parametrize('edit', [outside, lambda coco: coco['annotations'].clear()])
def test_support_without_a_usable_box_is_refused(edit, taught, support, tmp_path):
    words = ['teach', taught, edited_copy(support, tmp_path / 's', edit), '--out', tmp_path / 'n']
    assert 'has no box inside' in refusal(*words)


def test_one_example_teaches_and_claims_no_result(trained, support, tmp_path, capsys):
    def first_only(coco):
        coco['images'] = coco['images'][:1]
        coco['annotations'] = [
            a for a in coco['annotations'] if a['image_id'] == coco['images'][0]['id']
        ]

    one = edited_copy(support, tmp_path / 's', first_only)
    verb('teach', trained / 'model.pth', one, '--out', tmp_path / 'new.pth')
    printed = capsys.readouterr().out
    assert 'One example cannot be left out' in printed and 'Left out in turn' not in printed
    assert ReportInferencer(tmp_path / 'new.pth').taught == {UNHEARD[0]: 1}


@pytest.mark.parametrize('name', ['Quokka Spots', 'focal leakage', 'Focal leakages', '?!'])
def test_a_name_that_cannot_be_taught_is_named(name, taught, support, tmp_path):
    words = ['teach', taught, renamed(support, tmp_path / 's', name), '--out', tmp_path / 'n.pth']
    assert repr(name) in refusal(*words) and not (tmp_path / 'n.pth').exists()


def test_one_disease_in_two_folders_is_refused(taught, support, tmp_path):
    assert 'in one' in refusal('teach', taught, support, support, '--out', tmp_path / 'n.pth')


def test_no_command_overwrites_a_checkpoint(taught, support, tmp_path, no_java):
    (path := tmp_path / 'model').write_bytes(before := taught.read_bytes())
    (texts := tmp_path / 'texts.json').write_text('{"a": "A cyst.", "b": "Clear."}')
    for out in (path, tmp_path / 'new/../model'):
        assert 'never overwritten' in refusal('teach', path, support, '--out', out)
        assert 'never overwritten' in refusal('forget', path, UNHEARD[0], '--out', out)
        assert str(out) in refusal('score', texts, texts, '--out', out)
    assert path.read_bytes() == before


def test_info_tells_what_was_trained_and_taught(taught, trained, capsys):
    verb('info', taught, '--json')
    info, protocol = json.loads(capsys.readouterr().out), read(trained / 'protocol.json')
    assert info['trained_on']['cases'] == len(protocol['train']) and len(info['seen']) == 9
    assert sum(x['cases'] for x in info['seen'].values()) > 0
    assert info['taught'][UNHEARD[0]]['frames'] == 5
    verb('info', taught)
    printed = capsys.readouterr().out
    assert all(name in printed for name in [*info['seen'], UNHEARD[0], 'Left out in turn'])
