// The list of cases.

const PAGE = 50;
const STATES = { edited: 'Edited', reviewed: 'Reviewed', recheck: 'Check again' };
const filters = one('#filters').elements;
const list = { start: 0, total: 0, cases: [], asked: 0, items: new Map() };

const isLooking = () => status.diseases.some((x) => x.fixed || x.assessment);

function scoreText({ kind, score, found }) {
  if (kind === 'person') return '✓';
  return kind === 'estimate' ? `≈ ${score.toFixed(1)}` : `${score.toFixed(2)}${found ? '' : ' weak'}`;
}

function drawFacts({ name, state, error, unfamiliar, waiting, findings }) {
  const flag = error ? 'Unreadable' : unfamiliar ? 'Unfamiliar' : STATES[state];
  const badge = flag && element('span', { className: `badge${error || unfamiliar || state === 'recheck' ? ' warning' : ''}` }, flag);
  const rows = (error ? [] : findings.slice(0, 4)).map((x) => element('span', {}, chip(x.disease), element('span', { className: 'score' }, scoreText(x))));
  const rest = error ? '' : findings.length > 4 ? `and ${findings.length - 4} more` : waiting ? 'Waiting…' : rows.length || unfamiliar || !isLooking() ? '' : 'Nothing detected';
  return [element('span', {}, element('span', { className: 'name', title: name }, name), badge), ...rows, rest && element('span', { className: 'muted' }, rest)].filter(Boolean);
}

// A case keeps its element, so that its thumbnail is not fetched again.
function drawCase(row) {
  if (!list.items.has(row.id)) {
    const parts = [element('span'), element('span', { className: 'facts' })];
    list.items.set(row.id, element('li', {}, element('button', { onclick: () => openCase(row.id), dataset: { case: row.id } }, ...parts)));
  }
  const button = list.items.get(row.id).firstChild;
  const frame = row.findings[0]?.frame ?? Math.floor(row.frames / 2);
  const src = row.error ? null : address(`api/cases/${row.id}/frames/${frame}`, { side: 112 });
  if (button.src !== src) {
    button.src = src;
    button.firstChild.replaceWith(src ? element('img', { loading: 'lazy', src, alt: '' }) : element('span', { className: 'blank' }, '!'));
  }
  renderOnChange(button.lastChild, [row, isLooking(), [...viewer.diseases.keys()]], () => drawFacts(row));
  button.ariaCurrent = row.id === openedId;
  return button.parentNode;
}

function renderList() {
  const items = list.cases.map(drawCase);
  renderOnChange(one('#cases'), list.cases.map((x) => x.id), () => items);
  list.items = new Map(list.cases.map((x, i) => [x.id, items[i]]));
  const empty = status?.scanning ? 'Looking for cases…' : status?.cases ? 'No case matches.' : 'This folder holds no image. Add some, and press Rescan.';
  one('#no-cases').textContent = list.total ? '' : empty;
  one('#range').textContent = list.total ? `${list.start + 1}–${list.start + items.length} of ${list.total.toLocaleString('en')}` : '';
  one('#earlier').disabled = !list.start;
  one('#later').disabled = list.start + PAGE >= list.total;
}

async function refreshList() {
  const asked = ++list.asked;
  one('#weak').hidden = !filters.disease.value;
  const answer = await request('GET', 'api/cases', { ...Object.fromEntries(new FormData(one('#filters'))), start: list.start, count: PAGE });
  if (asked !== list.asked) return;
  Object.assign(list, answer);
  if (list.start && !list.cases.length) return turnTo(0);
  renderList();
}

async function turnTo(start) {
  list.start = start;
  await refreshList().catch(showError);
  one('#cases').scrollTop = 0;
}

function showCandidates(name) {
  filters.disease.value = name;
  filters.state.value = 'undecided';
  filters.sort.value = 'score';
  filters.weak.checked = true;
  drawAs(name);
  turnTo(0);
}

function renderDiseaseFilter() {
  const [names, chosen] = [[...viewer.diseases.keys()], filters.disease.value];
  const options = () => [new Option('Any disease', ''), ...names.map((name) => new Option(name, name, false, name === chosen))];
  renderOnChange(filters.disease, names, options);
}

// Reviewing a case can move it, or take it off the list. Its place then still counts.
let placeOfOpenCase = -1;

async function stepThroughCases(step) {
  const isInPlace = list.cases[placeOfOpenCase]?.id === openedId || placeOfOpenCase < 0;
  let at = isInPlace || step < 0 ? placeOfOpenCase + step : placeOfOpenCase;
  if (at >= list.cases.length || at < 0) {
    if (one(step > 0 ? '#later' : '#earlier').disabled) return;
    await turnTo(list.start + step * PAGE);
    at = step > 0 ? 0 : list.cases.length - 1;
  }
  await openCase(list.cases[at].id);
  one('#cases [aria-current="true"]')?.scrollIntoView({ block: 'nearest' });
}

async function suggest() {
  if (!(await allSaved())) return;
  const { id } = await request('GET', 'api/suggestion', { disease: filters.disease.value, besides: openedId ?? 0 });
  if (id) await openCase(id);
  else showError({ message: 'No other case is left to review.' });
}

function setUpList() {
  one('#filters').oninput = () => {
    placeOfOpenCase = -1;
    turnTo(0);
  };
  one('#filters').onsubmit = (event) => event.preventDefault();
  one('#earlier').onclick = () => turnTo(list.start - PAGE);
  one('#later').onclick = () => turnTo(list.start + PAGE);
  one('#rescan').onclick = () => request('POST', 'api/scan').then(refresh, showError);
  one('#suggest').onclick = () => suggest().catch(showError);
  onKeys({ j: () => stepThroughCases(1), k: () => stepThroughCases(-1), s: () => one('#suggest').click() });
}
