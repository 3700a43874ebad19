// Names and reports reach the page as text nodes alone, so they always stay text.
const one = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const count = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString('en')} ${number === 1 ? noun : plural}`;

function element(tag, { dataset = {}, ...properties } = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  Object.assign(node.dataset, dataset);
  node.append(...children.filter(Boolean));
  return node;
}

// Each action gets the event. Keys that are typed into a field, or held with Alt, are left alone.
function onKeys(actions) {
  document.addEventListener('keydown', (event) => {
    const { key, target } = event;
    const isSlider = target.type === 'range';
    const isField = target.matches('input, textarea, select') && target.type !== 'checkbox';
    if (event.defaultPrevented || event.altKey || one('dialog[open]')) return;
    if (isSlider ? /^(Arrow|Home|End|Page)/.test(key) : isField) return;
    const name = (event.ctrlKey || event.metaKey ? 'Ctrl+' : '') + (key.length > 1 ? key : key.toLowerCase());
    if (actions[name] && actions[name](event) !== false) event.preventDefault();
  });
}
