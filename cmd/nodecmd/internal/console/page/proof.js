// Checks an inclusion proof with the browser's own cryptography: an RFC 6962 audit
// path, up to the root in a checkpoint that is signed as a C2SP note.

const LEAF = 0, INTERIOR = 1, KEY_ID_BYTES = 4;

const decode = base64 => Uint8Array.from(atob(base64), c => c.charCodeAt(0));

async function hash(prefix, ...parts) {
  const data = await new Blob([Uint8Array.of(prefix), ...parts]).arrayBuffer();
  return new Uint8Array(await crypto.subtle.digest('SHA-256', data));
}

async function openCheckpoint(checkpoint, keyText) {
  const [, name, encoded] = keyText.match(/^([^+]+)\+[0-9a-f]{8}\+([A-Za-z0-9+/]{44})$/) ?? [];
  if (!name) throw new Error('a public key has the form name+id+base64');
  const key = await crypto.subtle.importKey('raw', decode(encoded).slice(1), 'Ed25519', false, ['verify']);
  const end = checkpoint.lastIndexOf('\n\n') + 1;
  const text = checkpoint.slice(0, end);
  for (const line of checkpoint.slice(end).split('\n')) {
    const [, signer, signature] = line.split(' ');
    if (signer === name && await crypto.subtle.verify('Ed25519', key, decode(signature).slice(KEY_ID_BYTES), new TextEncoder().encode(text))) {
      const [origin, size, root] = text.split('\n');
      return { origin, size: BigInt(size), root: decode(root) };
    }
  }
  throw new Error('the checkpoint is not signed by that key');
}

// rootOf climbs from a leaf. A node without a sibling moves up as it is.
async function rootOf(node, index, size, siblings) {
  for (let last = size - 1n; last > 0n; index >>= 1n, last >>= 1n) {
    if (index === last && index % 2n === 0n) continue;
    const sibling = siblings.shift();
    if (sibling?.length !== node.length) return undefined;
    node = await (index % 2n ? hash(INTERIOR, sibling, node) : hash(INTERIOR, node, sibling));
  }
  return siblings.length ? undefined : node;
}

// verify returns the size of the signed tree, or throws the reason for doubt.
export async function verify(proof, seq, cluster, keyText) {
  if (!crypto.subtle) throw new Error('browsers offer cryptography only over HTTPS or on localhost');
  const { origin, size, root } = await openCheckpoint(proof.checkpoint, keyText);
  if (origin !== `sequencer/${cluster}`) throw new Error(`the checkpoint is about ${origin}`);
  if (seq < 1n || seq > size) throw new Error('the checkpoint does not cover that seq');
  const leaf = proof.record ? await hash(LEAF, decode(proof.record)) : decode(proof.leaf);
  const reached = await rootOf(leaf, seq - 1n, size, proof.hashes.map(decode));
  if (reached?.join() !== root.join()) throw new Error('the record does not lead to the signed root');
  return size;
}
