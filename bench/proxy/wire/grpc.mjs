// gRPC over bare node:http2.

/** Larger windows can deadlock two node:http2 peers. */
export const WINDOW_BYTES = 2 ** 20;
export const HTTP2_OPTIONS = { settings: { initialWindowSize: WINDOW_BYTES }, maxSessionMemory: 4096 };

export function frame(message) {
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

export function unframe(body) {
  if (body[0] !== 0 || body.readUInt32BE(1) !== body.length - 5)
    throw new Error("not one plain gRPC message");
  return body.subarray(5);
}
