import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmfwsrg.errors import UserError
from mmfwsrg.io.conversion_log import ConversionLog
from mmfwsrg.io.converters.reports import read_reports

REPORTS = {'007': 'Leakage, 1.5 PD; "late".\n5 µm', '12': '<script>'}
QUOTED = '"Leakage, 1.5 PD; ""late"".\n5 µm"'


def read(path):
    return {case.id: case.report for case in read_reports(path, ConversionLog()).values()}


@pytest.mark.parametrize(
    'text',
    [
        f'case_id,report\n007,{QUOTED}\n12,<script>',
        f'\ufeffCase ID;REPORT;;\r\n007;{QUOTED};;\r\n;;;\r\n12;<script>;;\r\n',
        f'Reports, 2024\n\nReport\tnotes\tcase-id\n{QUOTED}\t\t007\n\n<script>\tx\t12\n',
        f'sep=;\n"case_id";"report"\n"007";{QUOTED}\n"12";"<script>"\n',
        f'case_id, report\n007, {QUOTED}\ncase_id, report\n 12 , <script>\n12,<script>\n',
    ],
)
def test_text_tables_as_people_save_them(tmp_path, text):
    (tmp_path / 'a.csv').write_bytes(text.encode())
    assert read(tmp_path / 'a.csv') == REPORTS


def test_xlsx_with_a_cover_sheet_a_title_and_numeric_ids(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(['Read me'])
    sheet = book.create_sheet()
    for row in (['Title'], [], ['Case_ID', 'Report'], ['007', REPORTS['007']], [12.0, '<script>']):
        sheet.append(row)
    book.save(tmp_path / 'a.xlsx')
    assert read(tmp_path / 'a.xlsx') == REPORTS


def test_a_marker_for_missing_is_no_patient(tmp_path):
    (tmp_path / 'a.csv').write_text('case_id,report,patient_id,split\na,A.,NA,\nb,B.,NA,n/a')
    assert [c.patient for c in read_reports(tmp_path / 'a.csv', ConversionLog()).values()] == [
        'a',
        'b',
    ]


@pytest.mark.parametrize(
    ('name', 'content', 'message'),
    [
        ('a.csv', b'id,text\na,A.', "columns case_id and report, but it begins .*'text'"),
        ('a.csv', b'case_id,report\na,Leakage, late.', 'line 2 has more cells'),
        ('a.csv', b'case_id,report\na,"Leakage\nb,B.', 'line 2: .* double quote'),
        ('a.csv', b'case_id,report\na,A.\na,B.', 'line 3 is a second, different row'),
        ('a.csv', b'case_id,report,Report\na,A.,B.', 'more than one column for report'),
        ('a.csv', b'case_id,report,split\na,A.,fold1', "line 2: the split 'fold1'"),
        ('a.csv', 'case_id,report\na,5 µm'.encode('cp1252'), 'CSV UTF-8'),
        ('a.xlsx', b'case_id,report', 'not a readable xlsx'),
        pytest.param('a.csv', b'case_id,report\na,' + b'x' * 20_001, '20,000', id='long'),
        pytest.param('a.csv', b'case_id,report\na,' + b'x' * 10**6, '20,000', id='longer'),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(UserError, match=message):
        read(tmp_path / name)


@given(st.lists(st.text('ab ,;\t|"\'\n=é\u2028'), max_size=5), st.sampled_from(',;\t'))
def test_any_report_survives_any_separator(tmp_path_factory, texts, separator):
    path = tmp_path_factory.mktemp('table') / 'a.csv'
    reports = {f'{i:03}': text.strip() for i, text in enumerate(texts)}
    with path.open('w', newline='', encoding='utf-8') as file:
        csv.writer(file, delimiter=separator).writerows([('case_id', 'report'), *reports.items()])
    assert read(path) == reports
