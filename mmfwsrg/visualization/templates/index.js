// Filters and sorts the rows. The choices live in the address, so a case's page can hand them back.
const form = one('form');
const body = one('#cases tbody');
const rows = [...body.rows];
const step = Number(body.dataset.step);
const linkOf = (row) => row.querySelector('a');
const scoreOf = (row, disease) => {
  const scores = JSON.parse(row.dataset.scores);
  return disease ? scores[disease] : Math.max(0, ...Object.values(scores));
};

function listed() {
  const { search, disease, only, sort } = Object.fromEntries(new FormData(form));
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  const kept = rows.filter(
    (row) =>
      (!only || row.classList.contains(only)) &&
      (!disease || scoreOf(row, disease) !== undefined) &&
      words.every((word) => row.textContent.toLowerCase().includes(word)),
  );
  const keyOf = {
    highest: (row) => -scoreOf(row, disease),
    lowest: (row) => scoreOf(row, disease) || 2,
    wrong: (row) => -row.classList.contains('wrong'),
  }[sort];
  if (!keyOf) return kept;
  return kept.map((row) => [keyOf(row), row]).sort(([a], [b]) => a - b).map(([, row]) => row);
}

const choices = () => new URLSearchParams([...new FormData(form)].filter(([, value]) => value));

function show(most = step) {
  const kept = listed();
  body.replaceChildren(...kept.slice(0, most));
  for (const row of body.rows) [row.hidden, linkOf(row).hash] = [false, choices()];
  one('#shown').textContent = kept.length ? count(kept.length, 'case') : 'No case matches.';
  one('#more').hidden = kept.length <= most;
  one('#more').onclick = () => show(most + 5 * step);
  history.replaceState(null, '', `#${choices()}`);
}

const asked = new URLSearchParams(location.hash.slice(1));
for (const [key, value] of asked) if (form.elements[key]) form.elements[key].value = value;
const from = asked.get('next') ?? asked.get('prev');
const order = from === null ? [] : listed();
const at = order.findIndex((row) => row.dataset.page === from);
const neighbour = at >= 0 && order[at + (asked.has('next') ? 1 : -1)];
if (neighbour) location.replace(`${linkOf(neighbour).getAttribute('href')}#${choices()}`);
else show();
form.oninput = () => show();
form.onsubmit = (event) => event.preventDefault();
