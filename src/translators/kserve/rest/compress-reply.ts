import { promisify } from "node:util";
import { constants, deflate, gzip } from "node:zlib";
import type { CallContext } from "../../../ir/backend.js";
import { joinBytes } from "../../../ir/bytes.js";
import { inSlices } from "../../../ir/slices/in-slices.js";
import type { Eventually } from "../../../support/eventually.js";
import type { HttpReply } from "../../../transport/http/api.js";

export const COMPRESSORS = { gzip: promisify(gzip), deflate: promisify(deflate) };

/** Past this size, compressing takes longer than all the rest of a call. */
const MAX_UNASKED_BYTES = 32 * 1024;

/** The whole body is compressed; Inference-Header-Content-Length still counts the JSON as it was. */
export function compressReply(reply: HttpReply, context: CallContext): Eventually<HttpReply> {
  const accepted = context.headers["accept-encoding"];
  if (!accepted || accepted === "identity") return reply;
  const isLarge = reply.body.reduce((length, chunk) => length + chunk.length, 0) > MAX_UNASKED_BYTES;
  const encoding = preferredEncoding(String(accepted), isLarge);
  return encoding ? compressed(reply, encoding, context) : reply;
}

async function compressed(
  reply: HttpReply,
  encoding: keyof typeof COMPRESSORS,
  context: CallContext,
): Promise<HttpReply> {
  // Tensors gain little from the slower levels.
  const body = await COMPRESSORS[encoding](await inSlices(context, () => joinBytes(reply.body)), {
    level: constants.Z_BEST_SPEED,
  });
  return { ...reply, headers: { ...reply.headers, "content-encoding": encoding }, body: [body] };
}

/** RFC 9110, section 12.5.3. Only an encoding that is named is used, since `*` takes a plain reply too. */
function preferredEncoding(accepted: string, isLarge: boolean): keyof typeof COMPRESSORS | undefined {
  const weights = new Map(
    accepted
      .toLowerCase()
      .split(",")
      .map((item) => {
        const [name, weight = "1"] = item.replace(/\s/g, "").split(";q=");
        return [name, Number(weight) || 0];
      }),
  );
  const weightOf = (name: string): number => weights.get(name) ?? 0;
  // Many HTTP libraries send `gzip, deflate` unasked, and a plain reply is allowed unless it is ruled out.
  if (isLarge && weightOf("gzip") === weightOf("deflate") && weights.get("identity") !== 0) return undefined;
  const best = weightOf("deflate") > weightOf("gzip") ? "deflate" : "gzip";
  return weightOf(best) > 0 && weightOf(best) >= weightOf("identity") ? best : undefined;
}
