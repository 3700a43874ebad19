// A case's frames with their lesions, linked to the report's sentences.
// A frame is { name, width, height, src, thumbnail, details, truth, unannotated }.

const NO_CHOICE = { ids: new Set(), sentences: [], disease: null, status: '' };

class Viewer {
  camera = new Camera();
  frames = [];
  frame = 0;
  lesions = []; // Best first, which every choice of a "best" lesion relies on.
  sentences = []; // The ids of each one's lesions.
  diseases = new Map(); // { colour, initials } by name.
  threshold = null;
  minimum = 0;
  linked = true;
  choice = NO_CHOICE;
  stage = null;
  isSought = () => false;
  onRender = () => {};
  onMove = () => {};

  constructor() {
    this.camera.onChange = () => this.layOut();
    document.addEventListener('click', (event) => this.onClick(event));
    one('#toolbar').addEventListener('change', () => this.render());
    one('#slider')?.addEventListener('input', ({ target }) =>
      this.update({ minimum: target.valueAsNumber, choice: NO_CHOICE }),
    );
    onKeys({
      ArrowLeft: () => this.goToFrame(this.frame - 1),
      ArrowRight: () => this.goToFrame(this.frame + 1),
      Home: () => this.goToFrame(0),
      End: () => this.goToFrame(Infinity),
      Escape: () => this.update({ choice: NO_CHOICE }),
      b: () => one('#show-boxes').click(),
    });
  }

  isChosen = (lesion) => this.choice.ids.has(lesion.id);
  // A lesion that did not count shows only if it is sought, or the slider is below the threshold.
  isAboveMinimum = (lesion) =>
    ['drawn', 'accepted'].includes(lesion.origin) ||
    (lesion.score >= this.minimum && (lesion.counted || this.minimum < this.threshold || this.isSought(lesion)));
  // A chosen sentence shows its evidence wherever the slider stands.
  isShown = (lesion) => this.isAboveMinimum(lesion) || this.isChosen(lesion);

  open(frames) {
    Object.assign(this, { frames, frame: 0, lesions: [], sentences: [], choice: NO_CHOICE, stage: null });
    Object.assign(this.camera, { frame: null, zoom: 1, centre: [0.5, 0.5] });
    const thumbnail = ({ name, thumbnail: src }, frame) =>
      element(
        'button',
        { title: name, dataset: { frame } },
        element('img', { loading: 'lazy', decoding: 'async', src, alt: `Frame ${frame + 1}` }),
        element('span', { className: 'number', ariaHidden: true }, String(frame + 1)),
        element('span', { className: 'marks' }),
      );
    one('#strip').replaceChildren(...frames.map(thumbnail));
    one('#strip').hidden = frames.length < 2;
    one('#view').replaceChildren();
    one('#caption').textContent = one('#status').textContent = '';
  }

  update(changes) {
    Object.assign(this, changes);
    if (changes.lesions) this.lesions.sort((a, b) => b.score - a.score);
    this.render();
  }

  caption(number) {
    const { name, unannotated } = this.frames[number];
    const parts = [`Frame ${number + 1} of ${this.frames.length}`, name];
    return [...parts, ...(unannotated ? ['not annotated'] : [])].join(' · ');
  }

  // Drawing

  render() {
    if (!this.frames.length) return;
    this.renderStage();
    this.renderStrip();
    for (const button of all('[data-sentence]')) {
      button.ariaPressed = this.choice.sentences.includes(Number(button.dataset.sentence));
    }
    if (one('#minimum')) one('#minimum').textContent = this.minimum.toFixed(2);
    one('#caption').textContent = this.caption(this.frame);
    one('#status').textContent = this.choice.status;
    this.onRender();
  }

  renderStage() {
    const [frame, focused] = [this.frames[this.frame], document.activeElement.dataset.lesion];
    if (this.camera.frame !== frame) {
      this.stage = element('div', { className: 'stage' }, ...drawPictures(frame));
      one('#view').replaceChildren(this.stage);
      this.camera.frame = frame;
    }
    for (const node of this.stage.querySelectorAll('.box, .label')) node.remove();
    const own = this.lesions.filter((x) => x.frame === this.frame && this.isShown(x));
    const shown = one('#show-boxes').checked ? own : [];
    const layers = inLayers(shown, this.choice.ids);
    for (const lesion of shown) {
      const [box, label] = drawLesion(lesion, frame, this.diseases.get(lesion.disease) ?? {});
      box.style.zIndex = layers.indexOf(lesion) + 1;
      box.ariaPressed = this.isChosen(lesion);
      if (this.choice.ids.size) box.classList.add(this.isChosen(lesion) ? 'chosen' : 'faded');
      this.stage.append(box, label);
      if (box.dataset.lesion === focused) box.focus({ preventScroll: true });
    }
    if (one('#show-truth')?.checked) this.stage.append(...frame.truth.flatMap((x) => drawTrueBox(x, frame)));
    this.camera.moveTo(this.camera.zoom, this.camera.centre);
  }

  layOut() {
    this.camera.layOut(this.stage);
    placeLabels(this.stage, one('#view'));
    this.onMove();
  }

  renderStrip() {
    const marked = this.frames.map(() => new Set());
    for (const lesion of this.lesions.filter(this.choice.ids.size ? this.isChosen : this.isAboveMinimum)) {
      marked[lesion.frame].add(lesion.disease);
    }
    const mark = (name) => {
      const { colour, initials } = this.diseases.get(name) ?? {};
      return element('span', { className: 'initials', style: `--colour: ${colour}` }, initials);
    };
    all('#strip button').forEach((thumbnail, number) => {
      thumbnail.ariaCurrent = number === this.frame;
      // The strip is one stop for the Tab key, however long the case.
      thumbnail.tabIndex = number === this.frame ? 0 : -1;
      thumbnail.lastChild.replaceChildren(...[...marked[number]].slice(0, 3).map(mark));
    });
  }

  // Choosing

  goToFrame(number, changes = {}) {
    if (!this.frames.length) return;
    const frame = clamp(number, 0, this.frames.length - 1);
    const focusFollows = frame !== this.frame && document.activeElement.closest('#strip, #view');
    this.update({ frame, ...changes });
    const [strip, thumbnail] = [one('#strip'), one('#strip').children[frame]];
    if (focusFollows) thumbnail.focus({ preventScroll: true });
    strip.scrollLeft = thumbnail.offsetLeft - strip.offsetLeft + (thumbnail.offsetWidth - strip.clientWidth) / 2;
  }

  chooseLesions(chosen, choice) {
    if (!chosen.length) return;
    const frames = new Set(chosen.map((lesion) => lesion.frame));
    const status = `${count(chosen.length, 'box', 'boxes')} in ${count(frames.size, 'frame')}`;
    const ids = new Set(chosen.map((lesion) => lesion.id));
    one('#show-boxes').checked = true;
    this.goToFrame(chosen[0].frame, { choice: { ...NO_CHOICE, ids, status, ...choice } });
    const boxes = chosen.filter((x) => x.frame === this.frame).map((x) => x.bbox);
    const extreme = (pick, corner) => pick(...boxes.map((box) => box[corner]));
    this.camera.reveal([extreme(Math.min, 0), extreme(Math.min, 1), extreme(Math.max, 2), extreme(Math.max, 3)]);
  }

  chooseSentence(number) {
    const ids = new Set(this.sentences[number]);
    this.chooseLesions(this.lesions.filter((lesion) => ids.has(lesion.id)), { sentences: [number] });
  }

  chooseDisease(disease) {
    this.chooseLesions(this.lesions.filter((x) => x.disease === disease && this.isAboveMinimum(x)), { disease });
  }

  choiceOf(lesion) {
    const sentences = [...this.sentences.keys()].filter((i) => this.sentences[i].includes(lesion.id));
    const isAlone = this.linked && !sentences.length;
    const status = describe(lesion) + (isAlone ? ': no sentence is linked to this box' : '');
    return { ...NO_CHOICE, ids: new Set([lesion.id]), sentences, status };
  }

  chooseBox(lesion) {
    this.goToFrame(lesion.frame, { choice: this.choiceOf(lesion) });
    one('.sentence[aria-pressed="true"]')?.scrollIntoView({ block: 'nearest' });
  }

  // The lesion of a box or of its label.
  lesionAt(target) {
    const id = (target.matches('.label') ? target.previousSibling : target.closest('.box'))?.dataset.lesion;
    return this.lesions.find((lesion) => String(lesion.id) === id);
  }

  onClick({ target, detail }) {
    const { sentence, frame } = target.closest('button')?.dataset ?? {};
    if (sentence) return this.chooseSentence(Number(sentence));
    if (frame) return this.goToFrame(Number(frame));
    if (!target.closest('#view') || (detail && this.camera.wasDragged)) return;
    const lesion = this.lesionAt(target);
    if (!lesion) return this.update({ choice: NO_CHOICE });
    this.chooseBox(lesion);
    if (detail !== 1) this.camera.reveal(lesion.bbox); // By a key, or by a double click.
  }
}
