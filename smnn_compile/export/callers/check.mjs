// The cells of X for a row of numbers and words, with null for a gap. `model` is model.json.
export function encode(model, row) {
  return model.features.map((name, j) => {
    if (row[j] === null) return NaN;
    return Object.hasOwn(model.categories, name) ? model.categories[name].indexOf(row[j]) : row[j];
  });
}

// Runs the test vectors in onnxruntime-web. `read` gives a file's bytes by name.
export async function check(ort, read) {
  const json = async (name) => JSON.parse(new TextDecoder().decode(await read(name)));
  const [model, vectors] = await Promise.all([json("model.json"), json("vectors.json")]);
  ort.env.wasm.numThreads = 1;
  const session = await ort.InferenceSession.create(await read("model.onnx"));

  const Numbers = model.dtype === "float64" ? Float64Array : Float32Array;
  const rows = vectors.X.length;
  const wrong = new Set();
  for (const batch of model.batch ? [model.batch] : [1, rows]) {
    for (let start = 0; start < rows; start += batch) {
      const chosen = Array.from({ length: batch }, (_, i) => (start + i) % rows);
      // JSON has no NaN or infinity, so those cells are strings, which Number reads.
      const cells = Numbers.from(chosen.flatMap((row) => vectors.X[row]), Number);
      const X = new ort.Tensor(model.dtype, cells, [batch, model.features.length]);
      const { label, probabilities } = await session.run({ X });

      // The answer for the i-th row is model.classes[Number(label.data[i])].
      chosen.forEach((row, i) => {
        const found = probabilities.data.subarray(i * model.classes.length);
        const close = (p, c) => Math.abs(found[c] - p) <= vectors.tolerance;
        const same = Number(label.data[i]) === vectors.label[row];
        if (!same || !vectors.probabilities[row].every(close)) wrong.add(row);
      });
    }
  }
  return { ok: wrong.size === 0, summary: `${rows - wrong.size} of ${rows} rows right` };
}
