// The nested lists of the v1 REST API.

export function shapeOfNested(list) {
  return Array.isArray(list) ? [list.length, ...shapeOfNested(list[0])] : [];
}

export function nest(values, [length, ...rest]) {
  if (rest.length === 0) return values;
  const size = values.length / length;
  return Array.from({ length }, (_, row) => nest(values.slice(row * size, (row + 1) * size), rest));
}
