import { createHash } from "node:crypto";
import { CID } from "multiformats/cid";
import * as raw from "multiformats/codecs/raw";
import * as digest from "multiformats/hashes/digest";
import { sha256 } from "multiformats/hashes/sha2";
import { invalid, quote } from "../ir/error.js";

/** Decoding base58 takes quadratic time, so longer text is not tried. */
const MAX_TEXT_LENGTH = 128;
const DIGEST_BYTES = 32;

/** The CID of bytes as they stream past, computed as ipfrs does: version 1, raw codec, SHA2-256. */
export class CidHasher {
  readonly #hash = createHash("sha256");
  sizeBytes = 0;

  update(chunk: Uint8Array): void {
    this.#hash.update(chunk);
    this.sizeBytes += chunk.length;
  }

  finish(): string {
    return CID.createV1(raw.code, digest.create(sha256.code, this.#hash.digest())).toString();
  }
}

/** The base32 spelling, which is safe as a key or a file name. Only CIDs that CidHasher can check are accepted. */
export function parseCid(text: string): string {
  const cid = decode(text);
  if (!cid) throw invalid(`${quote(text)} is not a CID`);
  if (cid.code !== raw.code || cid.multihash.code !== sha256.code || cid.multihash.size !== DIGEST_BYTES)
    throw invalid(`${quote(text)} is not a CID of raw bytes hashed with SHA2-256 (bafkrei...)`);
  return CID.createV1(raw.code, cid.multihash).toString();
}

function decode(text: string): CID | undefined {
  try {
    return text.length > MAX_TEXT_LENGTH ? undefined : CID.parse(text);
  } catch {
    return undefined;
  }
}
