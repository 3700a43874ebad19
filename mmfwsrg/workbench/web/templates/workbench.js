// Ties the parts together: opening cases, following the server, and exporting.

const viewer = new Viewer();
const BASE_SIDE = 1280;
let status = null;
let current = null;
let openedId = null;

// Waits for the last change. It fails only if the person must first decide about that.
async function allSaved() {
  one('#sentences textarea')?.close(true);
  while (current && (current.isSaving || !current.isSaved) && !current.isStuck) await sleep(30);
  return !current?.isStuck;
}

function showList(isShown) {
  one('main').classList.toggle('listing', isShown);
  one('#show-list').ariaPressed = isShown;
}

function showPlaceholder(text) {
  one('#placeholder').textContent = text;
  one('#placeholder').hidden = !text;
  one('#viewer').classList.toggle('empty', Boolean(text));
  one('#report').hidden = one('#candidates').hidden = Boolean(text);
  one('#box-tools').hidden = true;
}

async function openCase(id) {
  if (!(await allSaved())) return;
  if (current) Object.assign(current, { isClosed: true, onChange() {} });
  [current, openedId] = [null, id];
  placeOfOpenCase = list.cases.findIndex((x) => x.id === id);
  history.replaceState(null, '', `#${id}`);
  viewer.open([]);
  showPlaceholder('Opening…');
  showList(false);
  renderList();
  const content = await request('GET', `api/cases/${id}`).catch((error) => ({ error }));
  if (openedId !== id || current) return;
  if (content.error) return showPlaceholder(`This case cannot be read. ${content.error.message}`);
  current = Object.assign(new OpenCase(id, content), { onChange: renderCase });
  showPlaceholder('');
  // DICOM has values beyond those that its own window shows.
  Object.assign(one('#level'), content.is_dicom ? { min: -768, max: 1024 } : { min: 0, max: 255 });
  const picture = (number, side) => address(`${current.path}/frames/${number}`, { side });
  viewer.open(content.frames.map((x, i) => ({ ...x, src: picture(i, BASE_SIDE), thumbnail: picture(i, 136) })));
  const listed = list.cases[placeOfOpenCase]?.findings[0]?.frame;
  viewer.goToFrame(listed ?? Math.floor((content.frames.length - 1) / 2));
  current.write();
}

function renderCase() {
  if (!current || isDragging) return;
  const { lesions, ids } = current.lesions();
  const sentences = current.report?.lines.map((line) => line.lesions.map((id) => ids.get(id))) ?? [];
  const kept = lesions.filter(viewer.isChosen);
  Object.assign(viewer, { lesions, sentences, linked: current.isWritten && current.report.linked });
  renderReport();
  viewer.update({ lesions, choice: kept.length === 1 ? viewer.choiceOf(kept[0]) : kept.length ? viewer.choice : NO_CHOICE });
  one('#undo').disabled = !current.past.length;
  one('#redo').disabled = !current.future.length;
  if (current.isWritten && current.report !== current.listed) {
    if (!current.listed && !current.past.length) showBestCandidate();
    current.listed = current.report;
    refresh();
  }
}

// A case that was opened for one disease starts on that disease's best box, however weak.
function showBestCandidate() {
  const best = viewer.lesions.find((x) => x.disease === filters.disease.value);
  if (!best || viewer.choice.ids.size || one('dialog[open]')) return;
  viewer.chooseBox(best);
  viewer.camera.reveal(best.bbox);
}

// Once the view rests, the part in it is fetched at full resolution, and in the exact window.
let detailTimer;

function fetchDetail() {
  const [{ camera, stage }, frame] = [viewer, viewer.frames[viewer.frame]];
  const levels = camera.levels ? [-0.5, 0.5].map((half) => camera.levels.level + half * camera.levels.window) : [];
  const [x1, y1, x2, y2] = camera.region;
  const box = tidyBox([Math.floor(x1), Math.floor(y1), Math.ceil(x2), Math.ceil(y2)], frame);
  const longest = Math.max(frame.width, frame.height);
  const isSharper = longest > BASE_SIDE && longest * camera.scale * devicePixelRatio > BASE_SIDE;
  const side = box && clamp(Math.ceil(Math.max(box[2] - box[0], box[3] - box[1]) * camera.scale * devicePixelRatio), 16, 4096);
  const src = box && (isSharper || levels.length) && address(`${current.path}/frames/${viewer.frame}`, { side, box, levels });
  if (src === stage.wanted) return;
  clearTimeout(detailTimer);
  if (stage.levels !== String(levels)) stage.querySelector('.exact')?.remove();
  Object.assign(stage, { wanted: src, levels: String(levels) });
  const show = ({ target }) => {
    if (src !== stage.wanted) return;
    stage.querySelector('.exact')?.remove();
    stage.firstChild.after(place(target, box, frame));
  };
  if (src) detailTimer = setTimeout(() => element('img', { className: 'exact', alt: '', onload: show, src }), 120);
}

// The server's state

function renderProgress() {
  const { cases, faulty, waiting, unsketched, reviewed, scanning } = status;
  const [usable, left] = [cases - faulty, waiting || unsketched];
  const work = scanning ? 'looking for cases' : left && `${waiting ? 'reading' : 'preparing to teach'}: ${left.toLocaleString('en')} left`;
  one('#summary').textContent = [count(cases, 'case'), `${reviewed} reviewed`, work].filter(Boolean).join(' · ');
  one('#progress').hidden = !work;
  if (scanning) one('#progress').removeAttribute('value');
  else Object.assign(one('#progress'), { max: usable || 1, value: usable - left });
  alertAbout('background', status.fault);
}

function renderExport() {
  const { done, total, path, error, notes = [] } = status.export ?? {};
  const isRunning = Boolean(status.export && !path && !error);
  for (const button of all('[data-export]')) button.disabled = isRunning;
  renderOnChange(one('#export-state'), status.export, () => {
    if (isRunning) return [element('p', {}, total ? `Exporting: ${done} of ${count(total, 'case')}…` : 'Exporting…')];
    const outcome = path ? [element('p', {}, 'Written to ', element('code', {}, path))] : [];
    return [...outcome, ...(error ? [error] : notes).map((text) => element('p', { className: 'note' }, text))];
  });
}

let statusAsked = 0;

async function refreshStatus() {
  const asked = ++statusAsked;
  const answer = await request('GET', 'api/status');
  if (status && asked < status.asked) return;
  const earlier = status;
  status = { ...answer, asked };
  viewer.diseases = new Map(status.diseases.map((disease) => [disease.name, disease]));
  if (viewer.threshold !== status.threshold) viewer.threshold = viewer.minimum = one('#slider').value = status.threshold;
  renderProgress();
  renderExport();
  renderDiseaseFilter();
  renderDiseases();
  if (earlier && earlier.version !== status.version) current?.write();
}

async function refresh() {
  try {
    await refreshStatus();
    await Promise.all([refreshList(), !isTyping() && !isDragging && !one('dialog[open]') && current?.follow()]);
    alertAbout('server');
  } catch (error) {
    alertAbout('server', error.message);
  }
}

setUpEditing();
setUpReport();
setUpList();
showPlaceholder('Choose a case from the list.');
viewer.onMove = fetchDetail;
viewer.isSought = (lesion) => lesion.disease === filters.disease.value;
one('#show-list').onclick = () => showList(!one('main').matches('.listing'));
one('#open-help').onclick = () => one('#help').showModal();
one('#open-export').onclick = () => one('#exporting').showModal();
for (const button of all('[data-close]')) button.onclick = () => button.closest('dialog').close();
for (const button of all('[data-export]')) {
  button.onclick = async () => {
    if (!(await allSaved())) return one('#exporting').close();
    const asked = { kind: button.dataset.export, only_reviewed: one('#only-reviewed').checked };
    await request('POST', 'api/export', asked).then(refresh, showError);
  };
}
onKeys({ '?': () => one('#open-help').click() });
window.addEventListener('beforeunload', (event) => current && (!current.isSaved || isTyping()) && event.preventDefault());

await refresh();
if (/^#\d+$/.test(location.hash)) openCase(Number(location.hash.slice(1)));
while (true) {
  await sleep(document.hidden ? 5000 : 1000);
  await refresh();
}
