// Prints the first COUNT messages of a WebSocket, after sending any given ones.
// It uses only Node's own client, which Node 20 has behind the flag.
//
//   node --experimental-websocket websocket.mjs URL COUNT [MESSAGE...]

const [url, count, ...messages] = process.argv.slice(2);
let left = Number(count);

const socket = new WebSocket(url);
socket.binaryType = "arraybuffer";
socket.onopen = () => messages.forEach((message) => socket.send(message));
socket.onmessage = ({ data }) => {
  if (left > 0) console.log(data);
  if (--left === 0) socket.close();
};
socket.onerror = () => fail(`cannot use ${url}`);
socket.onclose = ({ code, reason }) => fail(`closed with ${code}: ${reason}`);

function fail(why) {
  if (left <= 0) return;
  console.error(why);
  process.exit(1);
}
