const data = JSON.parse(one('#data').textContent);
const viewer = new Viewer();

function renderDiseases() {
  if (data.threshold === null) return;
  const above = viewer.lesions.filter(viewer.isAboveMinimum);
  all('[data-disease]').forEach((button, number) => {
    const { name } = data.diseases[number];
    const found = above.filter((lesion) => lesion.disease === name);
    button.onclick = () => viewer.chooseDisease(name);
    button.parentNode.hidden = !found.length;
    button.ariaPressed = viewer.choice.disease === name;
    button.querySelector('.frames').textContent = count(new Set(found.map((x) => x.frame)).size, 'frame');
    button.querySelector('.score').textContent = found[0]?.score.toFixed(2);
  });
  one('#no-diseases').hidden = above.length > 0;
}

// The index knows the order of the cases under its filters, which travel in the address.
for (const link of all('header nav a')) {
  const asked = new URLSearchParams(location.hash.slice(1));
  if (link.rel) asked.set(link.rel, location.pathname.split('/').pop());
  link.hash = asked;
}
const follow = (selector) => () => one(selector)?.click();
onKeys({ k: follow('[rel=prev]'), j: follow('[rel=next]'), i: follow('header nav a') });

const pictures = all('#strip img').map((picture) => picture.src);
viewer.onRender = renderDiseases;
viewer.open(data.frames.map((frame, i) => ({ ...frame, src: pictures[i], thumbnail: pictures[i] })));
viewer.goToFrame(data.start, {
  diseases: new Map(data.diseases.map((disease) => [disease.name, disease])),
  lesions: data.lesions.map(([id, frame, number, score, counted, bbox, origin = 'model']) => {
    return { id, frame, disease: data.diseases[number].name, score, counted, bbox, origin };
  }),
  sentences: data.sentences,
  linked: data.linked,
  threshold: data.threshold,
  minimum: data.threshold ?? 0,
});
one('#boxes-label').hidden = data.threshold === null;
fillPaper(viewer);
