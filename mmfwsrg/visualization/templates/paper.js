// The printout: each sentence with its own boxes, whatever the screen shows.

const PRINTED_FRAMES = 3; // For one sentence.

function printedFigure(viewer, lesions, [x1, y1, x2, y2], caption) {
  const frame = viewer.frames[lesions[0].frame];
  const size = { width: x2 - x1, height: y2 - y1 };
  const drawn = lesions.map((x) => drawLesion(x, frame, viewer.diseases.get(x.disease)));
  const stage = element('div', { className: 'stage' }, ...drawPictures(frame), ...drawn.map(([box]) => box));
  const crop = element('div', { className: 'crop' }, place(stage, [-x1, -y1, frame.width - x1, frame.height - y1], size));
  crop.style.aspectRatio = `${size.width} / ${size.height}`;
  crop.style.width = `${100 * Math.min(1, size.width / size.height)}%`;
  // The best box has the label. It stands on the side where there is room.
  const [[left, top, right, bottom], label] = [lesions[0].bbox, drawn[0][1]];
  const percent = (length, side) => `${(100 * Math.max(0, length)) / side}%`;
  if (left - x1 < x2 - right) label.style.left = percent(left - x1, size.width);
  else label.style.right = percent(x2 - right, size.width);
  if (top - y1 > 0.12 * size.height) label.style.bottom = `calc(${percent(y2 - top, size.height)} + 3px)`;
  else label.style.top = `min(${percent(bottom - y1, size.height)} + 3px, 88%)`;
  crop.append(label);
  return element('figure', {}, crop, element('figcaption', {}, caption));
}

// For each disease its best frames, and a close-up if its best lesion is too small to see.
function printedEvidence(viewer, lesions) {
  return [...Map.groupBy(lesions, (x) => x.disease).values()].flatMap((own) => {
    const groups = [...Map.groupBy(own, (x) => x.frame)];
    const { width, height } = viewer.frames[own[0].frame];
    const [x1, y1, x2, y2] = own[0].bbox;
    const side = Math.max(x2 - x1, y2 - y1);
    const isSmall = side < Math.max(width, height) / 16;
    const figures = groups.slice(0, PRINTED_FRAMES - isSmall).sort(([a], [b]) => a - b).map(([number, boxes]) => {
      const frame = viewer.frames[number];
      return printedFigure(viewer, boxes, [0, 0, frame.width, frame.height], viewer.caption(number));
    });
    const rest = groups.length - figures.length;
    if (rest) figures.at(-1).lastChild.append(` · also in ${count(rest, 'other frame')}`);
    const [x, y, reach] = [(x1 + x2) / 2, (y1 + y2) / 2, Math.max(2.5 * side, 24)];
    const around = [x - reach, y - reach, x + reach, y + reach];
    if (isSmall) figures.push(printedFigure(viewer, [own[0]], around, `Close-up of frame ${own[0].frame + 1}`));
    return figures;
  });
}

function fillPaper(viewer) {
  const row = (text, lesions = []) => {
    const figures = element('div', { className: 'figures' }, ...printedEvidence(viewer, lesions));
    return element('tr', {}, element('td', {}, element('p', {}, ...text), figures));
  };
  const copies = (nodes) => [...nodes].flatMap((node) => [node.cloneNode(true), ' ']);
  const rows = all('#sentences .sentence').map((sentence, number) => {
    const own = viewer.lesions.filter((x) => viewer.sentences[number].includes(x.id));
    return row(copies(sentence.querySelectorAll('.text, .basis, .badge')), own);
  });
  const cited = new Set(viewer.sentences.flat());
  const others = viewer.lesions.filter((x) => x.counted && !cited.has(x.id));
  for (const [disease, own] of Map.groupBy(others, (x) => x.disease)) {
    rows.push(row([`Detected, and linked to no sentence: ${disease}`], own));
  }
  rows.push(...all('aside .note, #reference').map((node) => row(copies(node.childNodes))));
  one('#paper tbody').replaceChildren(...rows);
}
