// Draws boxes on a stage, which is an element that has the frame's shape.
// A lesion is { id, frame, bbox, disease, score, counted, origin }, in the frame's pixels.

const area = ([x1, y1, x2, y2]) => (x2 - x1) * (y2 - y1);
const overlap = (a, b) => a[0] < b[2] && b[0] < a[2] && a[1] < b[3] && b[1] < a[3];

function describe({ disease, score, origin }) {
  const suffix = { drawn: '· drawn', accepted: '· accepted' }[origin] ?? score.toFixed(2);
  return `${disease} ${suffix}`;
}

function place(node, [x1, y1, x2, y2], { width, height }) {
  const share = (length, side) => `${(100 * length) / side}%`;
  Object.assign(node.style, {
    left: share(x1, width),
    top: share(y1, height),
    width: share(x2 - x1, width),
    height: share(y2 - y1, height),
  });
  return node;
}

function drawPictures(frame) {
  const picture = element('img', { className: 'picture', src: frame.src, alt: frame.name });
  const detail = ({ box, src }) => place(element('img', { className: 'detail', src, alt: '' }), box, frame);
  return [picture, ...(frame.details ?? []).map(detail)];
}

// A box and its label. They are siblings, so that every label lies above every box.
function drawLesion(lesion, frame, { colour, initials }) {
  const [text, style] = [describe(lesion), `--colour: ${colour}`];
  const dataset = { lesion: lesion.id };
  const className = `box ${lesion.origin}${lesion.counted ? '' : ' weak'}`;
  return [
    place(element('button', { className, style, dataset, ariaLabel: text, title: text }), lesion.bbox, frame),
    element('span', { className: 'label', style, dataset: { initials }, ariaHidden: true }, text),
  ];
}

function drawTrueBox({ disease, ignore, bbox }, frame) {
  return [
    place(element('div', { className: `box true${ignore ? ' ignored' : ''}` }), bbox, frame),
    element('span', { className: 'label' }, `${ignore ? 'ignored' : 'true'}: ${disease}`),
  ];
}

// Bottom first. A small box lies on a large one, or it could not be clicked. But a chosen box
// yields only to a much smaller one that counted, and a counted one only to a much smaller one.
function inLayers(lesions, chosen) {
  const picked = lesions.filter((x) => chosen.has(x.id));
  const depth = ({ id, bbox, counted }) => {
    if (chosen.has(id)) return area(bbox) / 4;
    if (counted) return area(bbox);
    return picked.some((x) => overlap(x.bbox, bbox)) ? Number.MAX_VALUE : area(bbox) * 4;
  };
  const depths = new Map(lesions.map((x) => [x, depth(x)]));
  return [...lesions].sort((a, b) => depths.get(b) - depths.get(a));
}

// Puts each label at its box and inside the view: those of chosen boxes first, and of weak ones
// last. One that would cover a label or a small box shrinks to its initials, or else hides.
function placeLabels(stage, view) {
  const corners = (node) => {
    const { left, top, right, bottom } = node.getBoundingClientRect();
    return [left, top, right, bottom];
  };
  const rank = (node) => ['.chosen', 'button:not(.weak)', '.true', '.weak'].findIndex((x) => node.matches(x));
  const nodes = [...stage.querySelectorAll('.box:has(+ .label)')].sort((a, b) => rank(a) - rank(b));
  for (const node of nodes) node.nextSibling.className = 'label';
  const [bounds, origin] = [corners(view), corners(stage)];
  const boxes = nodes.map((node) => ({ node, at: corners(node), width: node.nextSibling.offsetWidth }));
  const small = boxes.filter(({ node, at }) => area(at) < 2500 && !node.matches('.weak, .true'));
  const [kept, HEIGHT, SHORT] = [[], 18, 32];
  for (const { node, at, width } of boxes) {
    const sides = [at[1] - HEIGHT - 4, at[3] + 4];
    const tops = node.matches('.true') ? sides.reverse() : sides;
    const spots = [width, ...(node.matches('.true') ? [] : [SHORT])].flatMap((wide) =>
      tops.map((y) => {
        const left = clamp(at[0] - 2, bounds[0], bounds[2] - wide);
        const top = clamp(y, bounds[1], bounds[3] - HEIGHT);
        return Object.assign([left, top, left + wide, top + HEIGHT], { isShort: wide !== width });
      }),
    );
    const isClear = (spot) => !kept.some((other) => overlap(spot, other));
    const free = spots.find((spot) => isClear(spot) && !small.some((x) => overlap(spot, x.at)));
    const isFirst = node.matches('.chosen') && !kept.length;
    const spot = overlap(at, bounds) && (isFirst && (!free || free.isShort) ? spots[0] : free);
    const label = node.nextSibling;
    label.classList.toggle('crowded', !spot);
    if (!spot) continue;
    label.classList.toggle('short', spot.isShort);
    Object.assign(label.style, { left: `${spot[0] - origin[0]}px`, top: `${spot[1] - origin[1]}px` });
    kept.push(spot);
  }
}
