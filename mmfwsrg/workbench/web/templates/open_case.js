// The open case: the person's review of it, with undo, and the report that the server wrote.
// Every change is saved at once. The server refuses one that another tab has overtaken.

const newId = () => `p${crypto.randomUUID()}`;

class OpenCase {
  report = null;
  fault = null;
  past = [];
  future = [];
  isSaving = false;
  isWriting = false;
  isStuck = false; // A change could not be saved, and the person must choose what to do.
  isClosed = false;
  onChange = () => {};

  constructor(id, content) {
    Object.assign(this, { id, path: `api/cases/${id}`, ...content, saved: content.review });
  }

  get isSaved() {
    return this.review === this.saved;
  }

  // Whether the report on the screen is that of the boxes on the screen.
  get isWritten() {
    return this.isSaved && !this.isWriting && this.report?.revision === this.revision;
  }

  // `change` edits a copy of the review. Quick changes of one `kind` are one step to undo.
  change(change, kind = null) {
    const review = structuredClone(this.review);
    change(review);
    if (!kind || kind !== this.lastKind || Date.now() - this.lastTime > 1000) this.past.push(this.review);
    Object.assign(this, { future: [], lastKind: kind, lastTime: Date.now() });
    this.set(review);
  }

  travel(from, to) {
    if (!from.length) return;
    to.push(this.review);
    this.lastKind = null;
    this.set(from.pop());
  }

  set(review) {
    this.review = review;
    this.save();
    this.onChange();
  }

  async save() {
    if (this.isSaving || this.isStuck) return;
    this.isSaving = true;
    // A change whose answer was lost is sent again before any later one.
    let review = null;
    while ((review || !this.isSaved) && !this.isStuck) {
      review ??= this.review;
      try {
        ({ revision: this.revision } = await request('PUT', `${this.path}/review`, { revision: this.revision, review }));
        [this.saved, review] = [review, null];
        alertAbout('saving');
      } catch (error) {
        if (error.status && error.status < 500) this.offerChoice(error);
        else {
          alertAbout('saving', `Your last change is not saved yet. Keep this tab open. ${error.status ? error.message : ''}`);
          await sleep(1000);
        }
      }
    }
    this.isSaving = false;
    if (this.isSaved) this.write();
    this.onChange();
  }

  offerChoice(error) {
    this.isStuck = true;
    const resolve = (keepsMine) => () => this.reload(keepsMine).catch(showError);
    const discard = () => {
      Object.assign(this, { isStuck: false, past: [], future: [] });
      alertAbout('saving');
      this.set(this.saved);
    };
    const choices =
      error.status === 409
        ? [control('Load the other version', resolve(false)), control('Replace it with mine', resolve(true))]
        : [control('Discard my change', discard), control('Try again', () => Object.assign(this, { isStuck: false }).save())];
    alertAbout('saving', `${error.message} Your last change is not saved.`, ...choices);
  }

  async reload(keepsMine = false) {
    const mine = this.review;
    const { revision, review } = await request('GET', this.path);
    if (this.review !== mine || this.isSaving) return;
    Object.assign(this, { revision, saved: review, isStuck: false, past: [], future: [] });
    alertAbout('saving');
    this.set(keepsMine ? mine : review);
  }

  // Follows what other tabs do, unless there is something here to lose.
  async follow() {
    const known = this.revision;
    const { revision } = await request('GET', `${this.path}/revision`);
    if (revision !== known && known === this.revision && this.isSaved && !this.isSaving) await this.reload();
  }

  // One request at a time, and one more if anything changed meanwhile.
  async write() {
    this.isOutdated = true;
    if (this.isWriting) return;
    this.isWriting = true;
    this.onChange();
    while (this.isOutdated && !this.isClosed) {
      this.isOutdated = false;
      try {
        const report = await request('GET', `${this.path}/report`);
        if (report) Object.assign(this, { report, fault: null });
        else this.isOutdated = await sleep(300).then(() => true);
      } catch (error) {
        if (error.status) this.fault = error.message;
        else this.isOutdated = await sleep(1000).then(() => true);
      }
    }
    this.isWriting = false;
    this.onChange();
  }

  // As the viewer takes them: the person's boxes as they are now, and the model's from the last
  // report. `ids` gives the viewer's id for each of the report's.
  lesions() {
    const keyOf = (frame, disease, bbox) => JSON.stringify([frame, disease, bbox]);
    const numbers = new Map(this.frames.map((frame, number) => [frame.name, number]));
    const own = new Map(this.review.boxes.flatMap((x) => [x.replaces, x.bbox].map((bbox) => [keyOf(x.frame, x.disease, bbox), x])));
    const lesions = this.review.boxes.filter((x) => x.origin !== 'rejected').map((x) => ({ ...x, counted: true }));
    const ids = new Map();
    for (const lesion of this.report?.lesions ?? []) {
      const frame = numbers.get(lesion.frame);
      const key = keyOf(frame, lesion.disease, lesion.bbox);
      ids.set(lesion.id, own.get(key)?.id ?? key);
      if (lesion.origin === 'model' && !own.has(key)) lesions.push({ ...lesion, frame, id: key });
    }
    return { lesions, ids };
  }
}
