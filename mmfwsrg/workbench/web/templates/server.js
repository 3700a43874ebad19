// Requests to the server, and the messages at the top of the page.

const token = new URLSearchParams(location.search).get('token');
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

function address(path, query = {}) {
  const pairs = Object.entries({ ...query, token }).flatMap(([key, x]) => [x].flat().map((part) => [key, part]));
  return `${path}?${new URLSearchParams(pairs)}`;
}

// It throws an error with the response's `status`, which is 0 if the server did not answer.
async function request(method, path, content) {
  const options = { method, headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(content) };
  const failure = (message, status) => Object.assign(new Error(message), { status });
  let response, text;
  try {
    response = await (method === 'GET' ? fetch(address(path, content)) : fetch(address(path), options));
    text = await response.text();
  } catch {
    throw failure('The server does not answer. Start it again with the same workspace.', 0);
  }
  const isJson = response.headers.get('Content-Type') === 'application/json';
  if (!response.ok) throw failure(isJson ? JSON.parse(text).error : text, response.status);
  return JSON.parse(text);
}

const control = (text, onclick, properties = {}) =>
  element('button', { className: 'control', type: 'button', onclick, ...properties }, text);

// A topic has one message at a time. With no text, it is cleared.
function alertAbout(topic, text, ...buttons) {
  const earlier = one(`#alerts [data-topic="${topic}"]`);
  if (text && earlier?.firstChild.textContent === text) return;
  earlier?.remove();
  if (text) one('#alerts').append(element('p', { dataset: { topic } }, element('span', {}, text), ...buttons));
}

const showError = (error) => alertAbout('error', error.message, control('Dismiss', () => alertAbout('error')));

// Fills a list only when its content has changed, so that focus and scrolling stay.
function renderOnChange(node, content, children) {
  const key = JSON.stringify(content);
  if (node.rendered === key) return;
  node.rendered = key;
  node.replaceChildren(...children());
}
