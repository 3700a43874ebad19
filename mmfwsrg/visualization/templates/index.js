// Filters and sorts the cases. The choices live in the address, so a case's page can hand them back.
const ROWS_AT_ONCE = 200;
const form = one('form');
const { diseases, texts, rows } = JSON.parse(one('#data').textContent);
// A missed disease has the score 0.
const cases = rows.map(([stem, name, text, note, found]) => ({
  stem,
  name: name || stem,
  text: texts[text],
  note: texts[note],
  found: found.map(([number, score, isWrong]) => ({ disease: diseases[number], score, isWrong })),
}));

const KINDS = {
  wrong: ({ found }) => found.some((x) => x.isWrong),
  taught: ({ found }) => found.some((x) => x.disease.taught),
  empty: ({ found }) => !found.some((x) => x.score),
};

function listed() {
  const { search, disease, only, sort } = Object.fromEntries(new FormData(form));
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const asked = ({ found }) => found.filter((x) => !disease || x.disease.name === disease);
  const hasWords = (x) => {
    const text = [x.name, x.text, ...x.found.map((y) => y.disease.name)].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  };
  const kept = cases.filter((x) => (!only || KINDS[only](x)) && (!disease || asked(x).length) && (!search || hasWords(x)));
  const best = (x) => Math.max(0, ...asked(x).map((y) => y.score));
  const keyOf = { highest: (x) => -best(x), lowest: (x) => best(x) || 2, wrong: (x) => -KINDS.wrong(x) }[sort];
  return keyOf ? kept.map((x) => [keyOf(x), x]).sort(([a], [b]) => a - b).map(([, x]) => x) : kept;
}

const choices = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
const linkOf = ({ stem }) => `${stem}.html#${choices()}`;

function drawFinding({ disease: { name, colour, initials, taught }, score, isWrong }) {
  const parts = [
    element('span', { className: 'disease', style: `--colour: ${colour}`, dataset: { initials } }, name),
    score && element('span', { className: 'score' }, score.toFixed(2)),
    isWrong && element('span', { className: 'badge warning' }, score ? 'false' : 'missed'),
    taught && element('span', { className: 'badge' }, 'taught'),
  ];
  return element('div', {}, ...parts.flatMap((part) => [part, ' ']));
}

function drawRow(x) {
  const note = element('span', { className: 'muted' }, x.note || (x.found.length ? '' : 'This model has no detector.'));
  return element(
    'tr',
    { className: KINDS.wrong(x) ? 'wrong' : '' },
    element('th', { scope: 'row' }, element('a', { href: linkOf(x) }, x.name)),
    element('td', {}, ...(x.found.length ? x.found.map(drawFinding) : [note])),
    element('td', {}, x.text, ' ', x.found.length && note),
  );
}

function show(most = ROWS_AT_ONCE) {
  const kept = listed();
  one('#cases tbody').replaceChildren(...kept.slice(0, most).map(drawRow));
  one('#shown').textContent = kept.length ? count(kept.length, 'case') : 'No case matches.';
  one('#more').hidden = kept.length <= most;
  one('#more').onclick = () => show(most + 5 * ROWS_AT_ONCE);
  history.replaceState(null, '', `#${choices()}`);
}

// Browsers escape different characters in an address.
const unescaped = (path) => path.replace(/%([0-9a-f]{2})/gi, (_, code) => String.fromCharCode(parseInt(code, 16)));

const given = new URLSearchParams(location.hash.slice(1));
for (const [key, value] of given) if (form.elements[key]) form.elements[key].value = value;
const from = unescaped(given.get('next') ?? given.get('prev') ?? '');
const order = from ? listed() : [];
const at = order.findIndex((x) => `${unescaped(x.stem)}.html` === from);
const neighbour = at >= 0 && order[at + (given.has('next') ? 1 : -1)];
if (neighbour) location.replace(linkOf(neighbour));
else show();
form.oninput = () => show();
form.onsubmit = (event) => event.preventDefault();
