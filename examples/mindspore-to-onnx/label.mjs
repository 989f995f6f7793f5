const LABELS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];

/** Names the best class in each row of scores. */
export function after(response, { tensor, valuesOf }) {
  const [{ value }] = response.outputs;
  const [rows, classes] = value.shape;
  const scores = valuesOf(value);
  const labels = Array.from({ length: rows }, (_, index) => {
    const row = scores.subarray(index * classes, (index + 1) * classes);
    return LABELS[row.indexOf(Math.max(...row))];
  });
  return { ...response, outputs: [{ name: "label", value: tensor("string", [rows], labels) }] };
}
