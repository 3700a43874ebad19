// Naming, teaching, renaming and forgetting diseases.

let drawingAs = null;
let busyDisease = null;

function chip(name) {
  const { colour = '#fff', initials = '' } = viewer.diseases.get(name) ?? {};
  return element('span', { className: 'disease', style: `--colour: ${colour}`, dataset: { initials } }, name);
}

function drawAs(name) {
  drawingAs = name;
  one('#draw-as').replaceChildren(name ? chip(name) : 'New disease');
}

// Gives the name that `submit` returns, or null. An error of `submit` keeps the dialog open.
function askForName(title, value, choices, submit) {
  const [dialog, field] = [one('#naming'), one('#typed-name')];
  one('#naming-title').textContent = title;
  one('#naming-error').textContent = '';
  field.value = value;
  return new Promise((resolve) => {
    const finish = (name) => {
      resolve(name);
      dialog.close();
    };
    const offer = () => {
      const fitting = choices.filter((name) => name.toLowerCase().includes(field.value.trim().toLowerCase()));
      one('#known-names').replaceChildren(...fitting.map((name) => control(chip(name), () => finish(name))));
    };
    field.oninput = offer;
    dialog.onclose = () => dialog.open || resolve(null);
    dialog.onsubmit = async (event) => {
      event.preventDefault();
      try {
        const { name } = await submit(field.value);
        await refreshStatus();
        finish(name);
      } catch (error) {
        one('#naming-error').textContent = error.message;
      }
    };
    offer();
    dialog.showModal();
    field.select();
  });
}

const askForDisease = (title) =>
  askForName(title, '', [...viewer.diseases.keys()], (name) => request('POST', 'api/diseases', { name }));

// Tells whether it worked.
async function changeDisease(verb, name) {
  if (busyDisease || !(await allSaved())) return false;
  busyDisease = { verb, name };
  alertAbout('error');
  renderDiseases();
  const outcome = await request('POST', `api/${verb}`, { name }).then(() => true, showError);
  busyDisease = null;
  await refresh();
  return outcome;
}

async function teach(name) {
  const { assessment, boxes } = viewer.diseases.get(name);
  if (!boxes && assessment) return;
  if (await changeDisease('teach', name)) showCandidates(name);
}

async function rename(name) {
  if (!(await allSaved())) return;
  const [wasListed, wasDrawn] = [filters.disease.value === name, drawingAs === name];
  const renamed = await askForName(`Rename ${name} to`, name, [], (to) => request('POST', 'api/rename', { name, to }));
  if (!renamed) return;
  if (wasDrawn) drawAs(renamed);
  if (wasListed) filters.disease.value = renamed;
  await refresh();
}

function drawDisease({ name, fixed, assessment, stale, boxes, cases, rejected }) {
  const isBusy = busyDisease?.name === name;
  const state = fixed ? 'trained' : !assessment ? 'not taught' : stale ? 'new examples' : 'taught';
  const badge = element('span', { className: `badge${fixed || state === 'taught' ? '' : ' warning'}` }, state);
  const examples = `${count(boxes, 'box', 'boxes')} in ${count(cases, 'case')}, and ${rejected} rejected.`;
  const item = element('li', { dataset: { name } }, element('button', { title: 'List its candidates', onclick: () => showCandidates(name) }, chip(name), ' ', badge));
  if (!fixed || boxes || rejected) item.append(element('p', { className: 'hint' }, examples));
  if (fixed) return item;
  item.append(...(assessment ?? []).map((line) => element('p', { className: line.startsWith('Warning') ? 'note' : 'hint' }, line)));
  const disabled = Boolean(busyDisease);
  const verb = isBusy && busyDisease.verb === 'teach' ? 'Teaching…' : assessment ? 'Teach again' : 'Teach';
  const className = `control teach${state === 'taught' ? '' : ' primary'}`;
  const actions = [
    control(verb, () => teach(name), { className, disabled: disabled || !boxes, title: 'From the boxes in this workspace alone (T)' }),
    control('Rename', () => rename(name), { disabled }),
    (assessment || !boxes) && control('Forget', () => changeDisease('forget', name), { disabled, title: 'The model stops looking for it. Your boxes stay' }),
  ];
  item.append(element('p', { className: 'actions' }, ...actions));
  return item;
}

function renderDiseases() {
  const diseases = [...viewer.diseases.values()].sort((a, b) => a.fixed - b.fixed);
  renderOnChange(one('#diseases'), [diseases, busyDisease], () => diseases.map(drawDisease));
  one('#no-diseases').hidden = diseases.length > 0;
  if (drawingAs && !viewer.diseases.has(drawingAs)) drawAs(null);
}

onKeys({
  t() {
    const name = chosenLesion()?.disease ?? (filters.disease.value || drawingAs);
    if (viewer.diseases.has(name)) teach(name);
  },
});
