const MAX_KEPT = 256;

function equals(whole, chunks) {
  let at = 0;
  return chunks.every((chunk) => {
    at += chunk.length;
    return chunk.equals(whole.subarray(at - chunk.length, at));
  });
}

/** Remembers what `compute` gave for a body, so that the same bytes cost only a comparison. */
export function byBytes(compute) {
  const kept = [];
  return (chunks) => {
    const sizeBytes = chunks.reduce((sum, chunk) => sum + chunk.length, 0);
    const known = kept.find(({ body }) => body.length === sizeBytes && equals(body, chunks));
    if (known) return known.result;
    const body = Buffer.concat(chunks);
    const result = compute(body);
    if (kept.unshift({ body, result }) > MAX_KEPT) kept.pop();
    return result;
  };
}
