import { byBytes } from "../wire/by-bytes.mjs";
import { frame, unframe } from "../wire/grpc.mjs";
import { GRPC, PROTOCOLS } from "../wire/protocols.mjs";
import { toRaw } from "../wire/values.mjs";
import { inputsOf, outputsOf, WORKLOADS } from "../workloads.mjs";

/** BentoML gives a lone tensor no name, so a caller in another protocol gets it as `output`. */
const NAMELESS = [undefined, "output"];

/** Throws unless the tensors have the same names, dtypes, shapes and bits. A lone one may be nameless. */
export function assertSame(actual, expected) {
  if (actual.length !== expected.length)
    throw new Error(`wrong reply: ${actual.length} tensors in place of ${expected.length}`);
  for (const wanted of expected) {
    const got = actual.find(
      ({ name }) => name === wanted.name || (NAMELESS.includes(name) && actual.length === 1),
    );
    if (!got) throw new Error(`wrong reply: ${wanted.name} is not among ${actual.map(({ name }) => name)}`);
    if (`${got.dtype} ${got.shape}` !== `${wanted.dtype} ${wanted.shape}`)
      throw new Error(`wrong reply: ${wanted.name} is ${got.dtype} [${got.shape}]`);
    if (!toRaw(got).equals(toRaw(wanted))) throw new Error(`wrong reply: ${wanted.name} has other values`);
  }
}

function buildCall(protocolName, workload) {
  const protocol = PROTOCOLS[protocolName];
  const isGrpc = protocolName in GRPC;
  const inputs = inputsOf(workload);
  const message = protocol.request.encode(protocol.toRequest(workload, inputs));
  return {
    isGrpc,
    path: isGrpc ? protocol.path : protocol.pathOf(workload),
    body: isGrpc ? frame(message) : message,
    check: byBytes((body) => {
      const reply = protocol.reply.decode(isGrpc ? unframe(body) : body);
      assertSame(protocol.fromReply(reply, WORKLOADS[workload].dtype), outputsOf(workload, inputs));
    }),
  };
}

const built = new Map();

/** A request that is built once, and the check of its reply's chunks. */
export function callOf(protocolName, workload) {
  const key = `${protocolName} ${workload}`;
  if (!built.has(key)) built.set(key, buildCall(protocolName, workload));
  return built.get(key);
}
