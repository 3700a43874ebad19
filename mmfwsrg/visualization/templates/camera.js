// Which part of a frame is in view, and in which grey levels: zoom, pan, window and level.

class Camera {
  static MOST_PIXELS = 24; // On the screen, for one of the frame.
  static PLAIN_LEVEL = 127.5;

  view = one('#view');
  zoom = 1; // At 1 the whole frame fits.
  centre = [0.5, 0.5];
  frame = null;
  onChange = () => {};
  // May take over a drag: it then returns { move(point), end(), cancel() }.
  onDrag = () => null;
  wasDragged = false;

  constructor() {
    this.listenToPointers();
    this.view.addEventListener('contextmenu', (event) => event.preventDefault());
    const onWheel = (event) => {
      event.preventDefault();
      const pixels = event.deltaY * (event.deltaMode ? 30 : 1);
      this.zoomBy(Math.exp(-clamp(pixels, -150, 150) / 400), event);
    };
    this.view.addEventListener('wheel', onWheel, { passive: false });
    one('#zoom-in').onclick = () => this.zoomBy(1.5);
    one('#zoom-out').onclick = () => this.zoomBy(1 / 1.5);
    one('#zoom-fit').onclick = () => this.moveTo(1, [0.5, 0.5]);
    one('#contrast').onclick = ({ target }) => {
      one('#levels').hidden = !one('#levels').hidden;
      target.ariaPressed = !one('#levels').hidden;
    };
    one('#levels').oninput = () => this.setLevels(one('#level').value, one('#window').value);
    one('#reset-levels').onclick = () => this.setLevels(Camera.PLAIN_LEVEL, 0);
    new ResizeObserver(() => this.moveTo(this.zoom, this.centre)).observe(this.view);
    const press = (id) => () => one(id).click();
    onKeys({ '+': press('#zoom-in'), '=': press('#zoom-in'), '-': press('#zoom-out'), 0: press('#zoom-fit') });
  }

  get fit() {
    const { clientWidth, clientHeight } = this.view;
    return Math.max(1e-3, Math.min((clientWidth - 12) / this.frame.width, (clientHeight - 12) / this.frame.height));
  }

  get scale() {
    return this.fit * this.zoom;
  }

  // The frame's pixels at the view's corners. They may lie outside the frame.
  get region() {
    const [x, y] = [this.centre[0] * this.frame.width, this.centre[1] * this.frame.height];
    const [across, down] = [this.view.clientWidth, this.view.clientHeight].map((n) => n / 2 / this.scale);
    return [x - across, y - down, x + across, y + down];
  }

  // In grey levels, of which the plain picture shows 0 to 255. Null while it is plain.
  get levels() {
    const [level, power] = [one('#level').valueAsNumber, one('#window').valueAsNumber];
    return level === Camera.PLAIN_LEVEL && !power ? null : { level, window: 255 * 2 ** power };
  }

  pointAt({ clientX, clientY }) {
    const [{ left, top }, [x, y]] = [this.view.getBoundingClientRect(), this.region];
    return [x + (clientX - left) / this.scale, y + (clientY - top) / this.scale];
  }

  moveTo(zoom, centre) {
    if (!this.frame) return;
    this.zoom = clamp(zoom, 1, Math.max(1, Camera.MOST_PIXELS / this.fit));
    const margin = 0.5 / this.zoom;
    this.centre = centre.map((share) => clamp(share, margin, 1 - margin));
    one('#zoom-fit').textContent = `${Math.round(100 * this.scale)}%`;
    this.onChange();
  }

  // Keeps the point under the pointer where it is.
  zoomBy(factor, pointer) {
    if (!this.frame) return;
    const zoom = clamp(this.zoom * factor, 1, Math.max(1, Camera.MOST_PIXELS / this.fit));
    const point = pointer && this.pointAt(pointer);
    const fixed = point ? [point[0] / this.frame.width, point[1] / this.frame.height] : this.centre;
    this.moveTo(zoom, fixed.map((share, axis) => share + ((this.centre[axis] - share) * this.zoom) / zoom));
  }

  // Moves only if the box is too small to read, or not wholly in view.
  reveal([x1, y1, x2, y2]) {
    const [side, [left, top, right, bottom]] = [Math.max(x2 - x1, y2 - y1), this.region];
    const isInView = left <= x1 && top <= y1 && x2 <= right && y2 <= bottom;
    if (isInView && side * this.scale >= 28) return;
    const scale = Math.max(this.fit, Math.min(72 / side, 8));
    this.moveTo(scale / this.fit, [(x1 + x2) / 2 / this.frame.width, (y1 + y2) / 2 / this.frame.height]);
  }

  layOut(stage) {
    const [left, top] = this.region;
    const lengths = { left: -left, top: -top, width: this.frame.width, height: this.frame.height };
    for (const [key, length] of Object.entries(lengths)) stage.style[key] = `${length * this.scale}px`;
  }

  setLevels(level, power) {
    [one('#level').value, one('#window').value] = [level, power];
    const levels = this.levels;
    this.view.classList.toggle('windowed', Boolean(levels));
    one('#contrast').textContent = levels ? 'Window: changed' : 'Window';
    for (const channel of levels ? all('#levels-filter [type]') : []) {
      channel.setAttribute('slope', 255 / levels.window);
      channel.setAttribute('intercept', 0.5 - levels.level / levels.window);
    }
    if (this.frame) this.onChange();
  }

  listenToPointers() {
    const pointers = new Map();
    let [start, drag] = [null, null];
    this.view.addEventListener('pointerdown', (event) => {
      if (!this.frame) return;
      if (event.isPrimary) pointers.clear();
      pointers.set(event.pointerId, event);
      drag?.cancel();
      [start, drag, this.wasDragged] = [event, null, pointers.size > 1];
    });
    window.addEventListener('pointermove', (event) => {
      const last = pointers.get(event.pointerId);
      if (!last || (!this.wasDragged && distance(event, start) < 4)) return;
      if (!this.wasDragged && !start.button) drag = this.onDrag(start);
      this.wasDragged = true;
      pointers.set(event.pointerId, event);
      if (drag) return drag.move(this.pointAt(event));
      const [across, down] = [event.clientX - last.clientX, event.clientY - last.clientY];
      if (start.button === 2) {
        return this.setLevels(one('#level').valueAsNumber + down, one('#window').valueAsNumber + across / 50);
      }
      const other = [...pointers.values()].find((x) => x !== event);
      if (other) return this.zoomBy(distance(event, other) / (distance(last, other) || 1), other);
      const [x, y] = this.centre;
      this.moveTo(this.zoom, [x - across / this.scale / this.frame.width, y - down / this.scale / this.frame.height]);
    });
    for (const [type, outcome] of [['pointerup', 'end'], ['pointercancel', 'cancel']]) {
      window.addEventListener(type, (event) => {
        if (!pointers.delete(event.pointerId)) return;
        drag?.[outcome]();
        drag = null;
      });
    }
  }
}

const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
