// The report, a person's edits to it, and marking the case as reviewed.

const BASES = JSON.parse(one('#bases').textContent);
const isTyping = () => Boolean(one('#sentences textarea'));

// Takes the line as the person saw it. With `text` undefined, the model's sentence comes back.
function setEdit(line, position, text) {
  current.change((review) => {
    review.edits = review.edits.filter((x) => x.id !== line.edit);
    const isNeeded = text !== undefined && text !== (line.draft ?? '');
    if (isNeeded) review.edits.push({ id: line.edit ?? newId(), text, draft: line.draft, anchors: line.anchors, position });
  });
}

function openEditor(item, line, position) {
  if (isTyping()) return;
  const field = element('textarea', { className: 'control', value: line.text, rows: 3, maxLength: 2000, ariaLabel: 'Sentence' });
  const close = (isKept) => {
    if (!field.isConnected) return;
    const text = field.value.split(/\s+/).filter(Boolean).join(' ');
    field.onblur = null;
    field.remove();
    one('#sentences').rendered = null;
    if (isKept && text !== line.text) setEdit(line, position, text);
    else renderCase();
  };
  field.onblur = () => document.hasFocus() && close(true);
  field.onkeydown = (event) => {
    if (event.isComposing || !['Enter', 'Escape'].includes(event.key)) return;
    event.preventDefault();
    close(event.key === 'Enter');
  };
  field.close = close;
  item.replaceChildren(element('div', {}, field, element('p', { className: 'hint' }, 'Enter saves, and Esc cancels. An empty text deletes the sentence.')));
  field.focus();
}

function drawLine(line, position, lesions) {
  const sources = [...Map.groupBy(lesions, (x) => x.disease)].map(([name, own]) => {
    const kinds = Map.groupBy(own, (x) => (x.origin === 'model' ? 'by the model' : x.origin));
    return element('span', { className: 'source' }, chip(name), ' ', [...kinds].map(([kind, x]) => `${x.length} ${kind}`).join(', '));
  });
  const text = element(line.text ? 'span' : 'del', { className: 'text' }, line.text || line.draft);
  const basis = element('span', { className: 'basis', title: BASES[line.basis] }, line.text ? line.basis : 'deleted');
  const style = `--colour: ${viewer.diseases.get(lesions[0]?.disease)?.colour ?? 'transparent'}`;
  const properties = { className: 'sentence', style, dataset: lesions.length ? { sentence: position } : {} };
  const item = element('li', {}, element(lesions.length ? 'button' : 'p', properties, text, ' ', basis, ...sources));
  item.append(element('button', { className: 'edit', onclick: () => openEditor(item, line, position) }, 'Edit'));
  if (!line.edit) return item;
  const restore = control(line.draft ? "Use the model's" : 'Remove', () => setEdit(line, position));
  const now = line.draft ? `The model now writes: ${line.draft}` : 'The model no longer writes this sentence.';
  const warning = line.flagged && element('p', { className: 'note flag' }, `Its boxes have changed. ${now}`);
  const keep = line.flagged && control('Keep mine', () => setEdit(line, position, line.text));
  item.append(element('div', {}, warning, element('p', { className: 'actions' }, keep, restore)));
  return item;
}

function renderReport() {
  const { report, fault, skipped } = current;
  const isSigned = current.review.signature && report?.state !== 'recheck';
  const isFlagged = report?.lines.some((x) => x.flagged);
  one('#case-name').textContent = current.name;
  one('#saving').textContent = !current.isSaved ? (current.isStuck ? 'Not saved' : 'Saving…') : current.isWriting ? 'Writing…' : STATES[report?.state] ?? '';
  one('#sign').textContent = isSigned ? 'Reopen' : 'Mark as reviewed';
  one('#sign').classList.toggle('primary', !isSigned);
  one('#sign').disabled = !current.isWritten || isFlagged;
  one('#add-sentence').disabled = !report;
  one('#print').href = address(`cases/${current.id}/page`);
  const hasChanged = report?.state === 'recheck' && !isFlagged && 'The report has changed since the case was reviewed. ';
  one('#note').textContent = fault ?? (hasChanged || '') + (isFlagged ? 'Settle the flagged sentences first.' : (report?.note ?? ''));
  one('#skipped').textContent = skipped.length ? `Not read: ${skipped.slice(0, 5).map(([name, why]) => `${name} (${why})`).join(', ')}${skipped.length > 5 ? ', and more' : ''}.` : '';
  one('#sentences').classList.toggle('outdated', !current.isWritten);
  if (isTyping()) return;
  const cited = viewer.sentences.map((ids) => viewer.lesions.filter((x) => ids.includes(x.id)));
  const content = [current.id, report?.lines, fault, cited.map((own) => own.map((x) => x.origin)), [...viewer.diseases.keys()]];
  renderOnChange(one('#sentences'), content, () =>
    report ? report.lines.map((line, i) => drawLine(line, i, cited[i])) : [element('li', { className: 'muted' }, fault ? 'No report.' : 'Reading the frames…')],
  );
}

function toggleSignature() {
  const { review, report } = current;
  if (review.signature && report.state !== 'recheck') return current.change((x) => (x.signature = null));
  current.change((x) => {
    for (const lesion of viewer.lesions) if (lesion.counted) adopt(x, lesion);
    x.signature = { diseases: [...viewer.diseases.keys()], text: report.report };
  });
}

function setUpReport() {
  one('#sign').onclick = toggleSignature;
  one('#add-sentence').onclick = () => {
    const item = one('#sentences').appendChild(element('li'));
    openEditor(item, { text: '', draft: null, anchors: [], edit: null }, current.report.lines.length);
  };
  onKeys({ r: () => current && one('#sign').click() });
}
