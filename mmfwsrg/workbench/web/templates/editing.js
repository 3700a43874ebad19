// Drawing, moving, resizing, relabelling, accepting and rejecting boxes, by pointer and by key.

const SMALLEST_SIDE = 1;

function chosenLesion() {
  return viewer.choice.ids.size === 1 ? viewer.lesions.find((x) => viewer.isChosen(x) && x.frame === viewer.frame) : undefined;
}

// Inside the frame, with its corners in order. Null if it has no area left.
function tidyBox([x1, y1, x2, y2], { width, height }) {
  const corners = [Math.min(x1, x2), Math.min(y1, y2), Math.max(x1, x2), Math.max(y1, y2)];
  const box = corners.map((value, i) => Math.round(100 * clamp(value, 0, i % 2 ? height : width)) / 100);
  return box[2] - box[0] >= SMALLEST_SIDE && box[3] - box[1] >= SMALLEST_SIDE ? box : null;
}

function shifted([x1, y1, x2, y2], across, down, { width, height }) {
  const [x, y] = [clamp(across, -x1, width - x2), clamp(down, -y1, height - y2)];
  return [x1 + x, y1 + y, x2 + x, y2 + y];
}

// The person's own record of a lesion in this review. One of the model's is thereby accepted.
function adopt(review, lesion) {
  const { id, frame, bbox, disease, score } = lesion;
  if (lesion.origin !== 'model') return review.boxes.find((x) => x.id === id);
  review.boxes.push({ id: newId(), frame, bbox, disease, score, origin: 'accepted', replaces: bbox });
  return review.boxes.at(-1);
}

// Changes one box, and leaves it chosen.
function changeBox(lesion, change, kind) {
  let id;
  current.change((review) => {
    const box = adopt(review, lesion);
    change(box, review);
    id = box.id;
  }, kind);
  chooseById(id);
}

function chooseById(id) {
  const lesion = viewer.lesions.find((x) => x.id === id);
  viewer.update({ choice: lesion ? viewer.choiceOf(lesion) : NO_CHOICE });
}

function reshape(lesion, corners, kind) {
  const bbox = tidyBox(corners, viewer.frames[lesion.frame]);
  if (bbox) changeBox(lesion, (box) => Object.assign(box, { bbox, origin: 'drawn', score: 1 }), kind);
  else viewer.render();
}

// A box that began as the model's leaves a rejection behind.
function retract(box, review) {
  const { frame, disease, replaces } = box;
  if (replaces) review.boxes.push({ id: newId(), frame, disease, bbox: replaces, origin: 'rejected', score: 1, replaces: null });
  box.replaces = null;
}

function remove(lesion) {
  changeBox(lesion, (box, review) => {
    retract(box, review);
    review.boxes = review.boxes.filter((x) => x !== box);
  });
}

async function relabel(lesion) {
  const disease = await askForDisease('Relabel the box as');
  if (!disease || disease === lesion.disease) return;
  changeBox(lesion, (box, review) => {
    retract(box, review);
    Object.assign(box, { disease, origin: 'drawn', score: 1 });
  });
}

async function addBox(corners) {
  const [frame, bbox] = [viewer.frame, tidyBox(corners, viewer.frames[viewer.frame])];
  const disease = bbox && (drawingAs ?? (await askForDisease('Name the disease')));
  if (!disease) return viewer.render();
  drawAs(disease);
  const id = newId();
  one('#show-boxes').checked = true;
  current.change((review) => review.boxes.push({ id, frame, bbox, disease, origin: 'drawn', score: 1, replaces: null }));
  chooseById(id);
}

function startDrag(event) {
  const [frame, start, lesion] = [viewer.frames[viewer.frame], viewer.camera.pointAt(event), chosenLesion()];
  const { sides } = event.target.dataset;
  const isMoved = lesion && !event.shiftKey && viewer.lesionAt(event.target) === lesion;
  if (!sides && !isMoved && !isDrawing() && !event.shiftKey) return null;
  const cornersAt = ([x, y]) => {
    const [across, down] = [x - start[0], y - start[1]];
    if (sides) return lesion.bbox.map((value, i) => value + (sides.includes(i) ? (i % 2 ? down : across) : 0));
    return isMoved ? shifted(lesion.bbox, across, down, frame) : [...start, x, y];
  };
  const outline = viewer.stage.appendChild(element('div', { className: 'sketched box' }));
  let corners = cornersAt(start);
  isDragging = true;
  const stop = () => {
    isDragging = false;
    renderCase();
  };
  return {
    move(point) {
      corners = cornersAt(point);
      place(outline, tidyBox(corners, frame) ?? [0, 0, 0, 0], frame);
    },
    async end() {
      isDragging = false;
      await (sides || isMoved ? reshape(lesion, corners) : addBox(corners));
      outline.remove();
    },
    cancel: stop,
  };
}

function renderBoxTools() {
  const lesion = one('#show-boxes').checked && chosenLesion();
  one('#box-tools').hidden = !lesion;
  for (const handle of all('.handle')) handle.remove();
  if (!lesion) return;
  one('#accept').hidden = lesion.origin !== 'model';
  one('#reject').textContent = lesion.origin === 'model' ? 'Reject' : 'Delete';
  one('#view .chosen').classList.add('editable');
  const { width, height } = viewer.frames[viewer.frame];
  for (const sides of ['01', '21', '03', '23']) {
    const style = `left: ${(100 * lesion.bbox[sides[0]]) / width}%; top: ${(100 * lesion.bbox[sides[1]]) / height}%`;
    viewer.stage.append(element('span', { className: 'handle', style, dataset: { sides } }));
  }
}

// The next box in the case, by frame and then from the top.
function stepThroughBoxes(step) {
  const shown = viewer.lesions.filter(viewer.isShown).sort((a, b) => a.frame - b.frame || a.bbox[1] - b.bbox[1]);
  const at = shown.indexOf(chosenLesion());
  const first = Math.max(0, shown.findIndex((x) => x.frame >= viewer.frame));
  const lesion = shown.at((at < 0 ? first - (step < 0) : at + step) % shown.length);
  if (!lesion) return;
  viewer.chooseBox(lesion);
  viewer.camera.reveal(lesion.bbox);
}

function nudge(across, down) {
  return (event) => {
    const lesion = chosenLesion();
    if (!lesion) return false;
    const step = Math.max(1, Math.round(3 / viewer.camera.scale));
    const [x1, y1, x2, y2] = lesion.bbox;
    const moved = shifted(lesion.bbox, across * step, down * step, viewer.frames[lesion.frame]);
    reshape(lesion, event.shiftKey ? [x1, y1, x2 + across * step, y2 + down * step] : moved, lesion.id);
  };
}

function boxInTheMiddle() {
  const [x1, y1, x2, y2] = viewer.camera.region;
  const [x, y, reach] = [(x1 + x2) / 2, (y1 + y2) / 2, Math.max(2, 30 / viewer.camera.scale)];
  addBox([x - reach, y - reach, x + reach, y + reach]);
}

let isDragging = false;
const isDrawing = () => one('#draw').ariaPressed === 'true';

// Before the viewer's own keys, so that the arrows move a chosen box.
onKeys({ ArrowLeft: nudge(-1, 0), ArrowRight: nudge(1, 0), ArrowUp: nudge(0, -1), ArrowDown: nudge(0, 1) });

function setUpEditing() {
  const withChosen = (action) => () => chosenLesion() && action(chosenLesion());
  const inCase = (action) => (event) => current && action(event);
  const accept = withChosen((lesion) => lesion.origin === 'model' && changeBox(lesion, () => {}));
  const undo = inCase(() => current.travel(current.past, current.future));
  const redo = inCase(() => current.travel(current.future, current.past));
  one('#accept').onclick = accept;
  one('#reject').onclick = withChosen(remove);
  one('#relabel').onclick = withChosen(relabel);
  one('#undo').onclick = undo;
  one('#redo').onclick = redo;
  one('#draw').onclick = () => {
    one('#draw').ariaPressed = !isDrawing();
    one('#view').classList.toggle('drawing', isDrawing());
  };
  one('#draw-as').onclick = async () => drawAs((await askForDisease('Draw boxes of')) ?? drawingAs);
  const press = (selector) => () => one(selector).click();
  onKeys({
    a: press('#accept'),
    Delete: press('#reject'),
    Backspace: press('#reject'),
    l: press('#relabel'),
    d: press('#draw'),
    n: inCase(boxInTheMiddle),
    '.': () => stepThroughBoxes(1),
    ',': () => stepThroughBoxes(-1),
    'Ctrl+z': (event) => void (event.shiftKey ? redo : undo)(),
    'Ctrl+y': () => void redo(),
  });
  viewer.camera.onDrag = startDrag;
  viewer.onRender = renderBoxTools;
}
