// Names and reports reach the page through textContent alone, so they always stay text.
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];

const data = JSON.parse(one('#data').textContent);
const diseases = data.diseases.map(([name, colour]) => ({ name, colour }));
// Best first, which every choice of a "best" lesion below relies on.
const lesions = data.lesions
  .map(([id, frame, disease, score, counted, box]) => ({ id, frame, disease, score, counted, box }))
  .sort((a, b) => b.score - a.score);
const thumbnails = all('#strip button');
const PRINTED_FRAMES = 6;

const NO_CHOICE = { ids: new Set(), sentences: [], disease: null, status: '' };
const state = { frame: data.start, minimum: data.threshold ?? 0, choice: NO_CHOICE };

const count = (number, noun, plural = `${noun}s`) => `${number} ${number === 1 ? noun : plural}`;
const isChosen = (lesion) => state.choice.ids.has(lesion.id);
// A lesion that did not count shows only once the slider is below the threshold.
const isAboveMinimum = (lesion) =>
  lesion.score >= state.minimum && (lesion.counted || state.minimum < data.threshold);
// A chosen sentence shows its evidence wherever the slider stands.
const isShown = (lesion) => isAboveMinimum(lesion) || isChosen(lesion);
const describe = (lesion) => `${diseases[lesion.disease].name} ${lesion.score.toFixed(2)}`;
const area = ({ box: [x1, y1, x2, y2] }) => (x2 - x1) * (y2 - y1);

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Drawing

function drawBox(tag, [x1, y1, x2, y2], text, labelAtBorder) {
  const label = element('span', { className: 'label', textContent: text });
  label.classList.toggle('right', x1 > 72);
  label.classList.toggle('inside', labelAtBorder);
  const node = element(tag, { className: 'box' }, label);
  node.style.left = `${x1}%`;
  node.style.top = `${y1}%`;
  node.style.width = `${x2 - x1}%`;
  node.style.height = `${y2 - y1}%`;
  return node;
}

function drawLesion(lesion, layer) {
  const node = drawBox('button', lesion.box, describe(lesion), lesion.box[1] < 4);
  node.dataset.lesion = lesion.id;
  node.ariaLabel = describe(lesion);
  node.ariaPressed = isChosen(lesion);
  node.style.setProperty('--colour', diseases[lesion.disease].colour);
  node.style.zIndex = layer;
  node.classList.toggle('weak', !lesion.counted);
  return node;
}

function drawTrueBox({ disease, ignore, box }) {
  const node = drawBox('div', box, `${ignore ? 'ignored' : 'true'}: ${disease}`, box[3] > 96);
  node.classList.add('true');
  node.classList.toggle('ignored', ignore);
  return node;
}

function drawStage(number) {
  const frame = data.frames[number];
  const picture = element('img', { src: thumbnails[number].firstChild.src, alt: frame.name });
  const stage = element('div', { className: 'stage' }, picture);
  stage.style.setProperty('--aspect', frame.aspect);
  if (one('#show-boxes').checked) {
    const shown = lesions.filter((lesion) => lesion.frame === number && isShown(lesion));
    // Small boxes lie on top, or one inside a larger box could not be clicked.
    const layers = [...shown].sort((a, b) => area(b) - area(a));
    stage.append(...shown.map((lesion) => drawLesion(lesion, layers.indexOf(lesion) + 1)));
  }
  if (one('#show-truth')?.checked) stage.append(...frame.truth.map(drawTrueBox));
  return stage;
}

function caption(number) {
  const { name, unannotated } = data.frames[number];
  const parts = [`Frame ${number + 1} of ${data.frames.length}`, name];
  return [...parts, ...(unannotated ? ['not annotated'] : [])].join(' · ');
}

// Where labels collide, the chosen or better one stays. The others show on hover and on focus.
function hideCrowdedLabels() {
  const labels = new Set([...all('#view .chosen .label'), ...all('#view button .label')]);
  const kept = [];
  for (const [label, a] of [...labels].map((label) => [label, label.getBoundingClientRect()])) {
    const hits = (b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    if (kept.some(hits)) label.classList.add('crowded');
    else kept.push(a);
  }
}

function renderView() {
  const focused = document.activeElement.dataset.lesion;
  one('#view').replaceChildren(drawStage(state.frame));
  for (const box of all('#view button')) {
    if (state.choice.ids.size) box.classList.add(box.ariaPressed === 'true' ? 'chosen' : 'faded');
    if (box.dataset.lesion === focused) box.focus();
  }
  hideCrowdedLabels();
  one('#caption').textContent = caption(state.frame);
  one('#status').textContent = state.choice.status;
}

function renderStrip() {
  const marked = data.frames.map(() => new Set());
  for (const lesion of lesions.filter(state.choice.ids.size ? isChosen : isAboveMinimum)) {
    marked[lesion.frame].add(lesion.disease);
  }
  thumbnails.forEach((thumbnail, number) => {
    thumbnail.ariaCurrent = number === state.frame;
    // The strip is one stop for the Tab key, however long the case.
    thumbnail.tabIndex = number === state.frame ? 0 : -1;
    const dots = [...marked[number]].slice(0, 6).sort((a, b) => a - b);
    thumbnail.lastChild.replaceChildren(
      ...dots.map((disease) => element('i', { style: `--colour: ${diseases[disease].colour}` })),
    );
  });
}

function renderReport() {
  for (const button of all('[data-sentence]')) {
    button.ariaPressed = state.choice.sentences.includes(Number(button.dataset.sentence));
  }
  if (data.threshold === null) return;
  const above = lesions.filter(isAboveMinimum);
  all('[data-disease]').forEach((button, disease) => {
    const found = above.filter((lesion) => lesion.disease === disease);
    const frames = new Set(found.map((lesion) => lesion.frame));
    button.parentNode.hidden = !found.length;
    button.ariaPressed = state.choice.disease === disease;
    button.querySelector('.frames').textContent = count(frames.size, 'frame');
    button.querySelector('.score').textContent = found[0]?.score.toFixed(2);
  });
  one('#no-diseases').hidden = above.length > 0;
  one('#minimum').textContent = state.minimum.toFixed(2);
}

function update(changes) {
  Object.assign(state, changes);
  renderView();
  renderStrip();
  renderReport();
}

// Paper has no strip, so it gets the frame in view and the best frame of each disease.
function renderPrintedFrames() {
  const best = diseases.map((_, disease) => lesions.find((x) => x.disease === disease && isShown(x)));
  const numbers = [...new Set([state.frame, ...best.filter(Boolean).map((x) => x.frame)])];
  const figure = (number) =>
    element('figure', {}, drawStage(number), element('figcaption', {}, caption(number)));
  const printed = numbers.slice(0, PRINTED_FRAMES).sort((a, b) => a - b);
  one('#printed-frames').replaceChildren(...printed.map(figure));
}

// Choosing

function goToFrame(number, changes = {}) {
  const frame = Math.max(0, Math.min(number, data.frames.length - 1));
  const focusFollows = document.activeElement.closest('#strip, #view');
  update({ frame, ...changes });
  if (focusFollows) thumbnails[frame].focus({ preventScroll: true });
  const { offsetLeft, offsetWidth } = thumbnails[frame];
  one('#strip').scrollLeft = offsetLeft + offsetWidth / 2 - one('#strip').clientWidth / 2;
}

function chooseLesions(chosen, choice) {
  const frames = new Set(chosen.map((lesion) => lesion.frame));
  const status = `${count(chosen.length, 'box', 'boxes')} in ${count(frames.size, 'frame')}`;
  const ids = new Set(chosen.map((lesion) => lesion.id));
  one('#show-boxes').checked = true;
  goToFrame(chosen[0].frame, { choice: { ...NO_CHOICE, ids, status, ...choice } });
}

function chooseSentence(number) {
  const ids = new Set(data.sentences[number]);
  chooseLesions(lesions.filter((lesion) => ids.has(lesion.id)), { sentences: [number] });
}

function chooseDisease(disease) {
  chooseLesions(lesions.filter((x) => x.disease === disease && isAboveMinimum(x)), { disease });
}

function chooseBox(id) {
  const sentences = [...data.sentences.keys()].filter((i) => data.sentences[i].includes(id));
  let status = describe(lesions.find((lesion) => lesion.id === id));
  if (data.linked && !sentences.length) status += ': no sentence is linked to this box';
  update({ choice: { ...NO_CHOICE, ids: new Set([id]), sentences, status } });
  one('.sentence[aria-pressed="true"]')?.scrollIntoView({ block: 'nearest' });
}

const CLICKS = {
  sentence: chooseSentence,
  disease: chooseDisease,
  lesion: chooseBox,
  frame: goToFrame,
};
const FRAME_KEYS = {
  ArrowLeft: () => goToFrame(state.frame - 1),
  ArrowRight: () => goToFrame(state.frame + 1),
  Home: () => goToFrame(0),
  End: () => goToFrame(Infinity),
};
const OTHER_KEYS = {
  Escape: () => update({ choice: NO_CHOICE }),
  b: () => one('#show-boxes').click(),
  B: () => one('#show-boxes').click(),
};

document.addEventListener('click', ({ target }) => {
  const [kind, number] = Object.entries(target.closest('button')?.dataset ?? {})[0] ?? [];
  if (kind) CLICKS[kind](Number(number));
  else if (target.closest('#view')) update({ choice: NO_CHOICE });
});

document.addEventListener('keydown', (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  // The slider keeps its own arrow keys.
  const action = OTHER_KEYS[event.key] ?? (event.target.id !== 'slider' && FRAME_KEYS[event.key]);
  if (!action) return;
  event.preventDefault();
  action();
});

one('#slider')?.addEventListener('input', ({ target }) =>
  update({ minimum: target.valueAsNumber, choice: NO_CHOICE }),
);
one('#toolbar').addEventListener('change', renderView);
window.addEventListener('resize', renderView);
window.addEventListener('beforeprint', renderPrintedFrames);
goToFrame(data.start);
