// A process that sends 30 MB JSON calls back to back, so that its work does not delay the client of the small ones.
// A message with a port starts it, and one without stops it. It answers each when that is done.
import { callOf } from "../load/call.mjs";
import { send } from "../load/send.mjs";

const MAX_CALLS = 500;
const call = callOf("v2", "image10");
let isWanted = false;

process.on("message", async ({ restPort }) => {
  isWanted = restPort !== undefined;
  if (!isWanted) return;
  await send({ restPort }, call);
  process.send({});
  const startMs = performance.now();
  let count = 0;
  do await send({ restPort }, call);
  while (++count < MAX_CALLS && isWanted);
  process.send({ heavyPerSecond: (count / (performance.now() - startMs)) * 1000 });
});
process.send({});
