import { promisify } from "node:util";
import { constants, deflate, gzip } from "node:zlib";
import type { CallContext } from "../../ir/backend.js";
import { joinBytes } from "../../ir/bytes.js";
import type { HttpReply } from "../../transport/http-api.js";

export const COMPRESSORS = { gzip: promisify(gzip), deflate: promisify(deflate) };

/** The whole body is compressed; Inference-Header-Content-Length still counts the JSON as it was. */
export async function compressReply(reply: HttpReply, { headers }: CallContext): Promise<HttpReply> {
  const encoding = preferredEncoding(String(headers["accept-encoding"] ?? ""));
  if (!encoding) return reply;
  // Tensors gain little from the slower levels.
  const body = await COMPRESSORS[encoding](joinBytes(reply.body), { level: constants.Z_BEST_SPEED });
  return { ...reply, headers: { ...reply.headers, "content-encoding": encoding }, body: [body] };
}

/**
 * RFC 9110, section 12.5.3, which allows a plain reply unless it is ruled out. Compressing takes longer than all the rest
 * of a call, so it is done for a client that singles out an encoding, and not for `*` or a library's `gzip, deflate`.
 */
function preferredEncoding(accepted: string): keyof typeof COMPRESSORS | undefined {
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
  if (weightOf("gzip") === weightOf("deflate") && weights.get("identity") !== 0) return undefined;
  const best = weightOf("deflate") > weightOf("gzip") ? "deflate" : "gzip";
  return weightOf(best) > 0 && weightOf(best) >= weightOf("identity") ? best : undefined;
}
