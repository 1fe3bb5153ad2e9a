import { verify } from './proof.js';

const REFRESH_MS = 1000;
const HISTORY = 60;

const element = id => document.getElementById(id);
const number = n => n.toLocaleString('en');
const rates = [];
let token = '';
let cluster = '';
let previous;

async function get(path) {
  const response = await fetch(path, { headers: token ? { Authorization: `Bearer ${token}` } : {} });
  if (response.status === 401 || response.status === 403) element('sign-in').hidden = false;
  const isJSON = response.headers.get('Content-Type')?.startsWith('application/json');
  const body = await (isJSON ? response.json() : response.text());
  if (!response.ok) throw new Error(body.error ?? body);
  return body;
}

// Cells are [text, class], and are only ever set as text: records hold users' bytes.
function fill(id, rows) {
  element(id).replaceChildren(...rows.map(cells => {
    const row = document.createElement('tr');
    for (const [textContent, className = ''] of cells) Object.assign(row.insertCell(), { textContent, className });
    return row;
  }));
}

function showRate(seq) {
  const now = performance.now();
  if (previous) {
    rates.push(Math.max(0, seq - previous.seq) * 1000 / (now - previous.now));
    if (rates.length > HISTORY) rates.shift();
    const peak = Math.max(1, ...rates);
    element('rate').textContent = number(Math.round(rates.at(-1)));
    element('history').setAttribute('points', rates.map((r, i) => `${HISTORY - rates.length + i},${20 - 20 * r / peak}`).join(' '));
  }
  previous = { seq, now };
}

function showCluster(view) {
  const { members } = view;
  const last = Math.max(previous?.seq ?? 0, ...members.map(m => m.seq));
  const leader = members.filter(m => m.role === 'leader').sort((a, b) => b.term - a.term)[0];
  cluster = view.cluster;
  document.title = `${cluster} · Sequencer`;
  element('name').textContent = `${cluster} · ${view.app}`;
  element('leader').textContent = leader ? `node ${leader.id}` : 'none';
  element('leader').className = leader ? '' : 'bad';
  element('ready').textContent = `${members.filter(m => m.ready).length} of ${members.length}`;
  element('last').textContent = number(last);
  showRate(last);
  fill('members', members.map(m => [
    [m.id], [m.addr], [m.role, m === leader ? 'leader' : ''],
    ...[m.term, m.seq, last - m.seq].map(n => [m.role === 'unreachable' ? '–' : number(n), 'number']),
    [m.problem || (m.ready ? 'ready' : 'not ready'), m.ready && !m.problem ? 'good' : 'bad'],
  ]));
  if (view.signer_key && element('proof').hidden) element('proof-key').value = view.signer_key;
  element('proof').hidden = !view.signer_key;
  element('no-signer').hidden = !!view.signer_key;
}

function showRecords(records) {
  element('records-note').textContent = records.length ? '' : 'Nothing has been submitted yet.';
  fill('records', records.reverse().map(r => [
    [r.seq, 'number'], [new Date(r.time).toISOString().slice(11, 23)], [r.kind], [r.client], [r.input, 'data'], [r.outputs.join('\n'), 'data'],
  ]));
}

async function keepShowing(path, show, noteID, dimmedIDs) {
  for (;;) {
    let failed = false;
    try {
      const value = await get(path);
      element(noteID).textContent = '';
      show(value);
    } catch (error) {
      element(noteID).textContent = error.message;
      failed = true;
    }
    for (const id of dimmedIDs) element(id).classList.toggle('outdated', failed);
    await new Promise(resolve => setTimeout(resolve, REFRESH_MS));
  }
}

element('sign-in').onsubmit = event => {
  event.preventDefault();
  token = element('token').value.trim();
  element('sign-in').hidden = true;
};

element('proof').onsubmit = async event => {
  event.preventDefault();
  const say = (className, textContent) => Object.assign(element('verdict'), { className, textContent });
  say('note', 'Checking…');
  try {
    const seq = BigInt(element('proof-seq').value);
    const proof = await get(`/v1/proof/${seq}`);
    const size = await verify(proof, seq, cluster, element('proof-key').value.trim());
    const what = proof.record ? `Record ${seq}` : `The hash of record ${seq} (you may not read the record itself)`;
    say('good', `Verified. ${what} is in the signed tree of ${number(size)} records.`);
  } catch (error) {
    say('bad', `Not verified: ${error.message}`);
  }
};

keepShowing('/console/cluster', showCluster, 'cluster-error', ['figures', 'members']);
keepShowing('/console/records', showRecords, 'records-note', ['records']);
