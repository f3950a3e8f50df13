// npm install --ignore-scripts onnxruntime-web && node node.mjs
import { readFile } from "node:fs/promises";
import * as ort from "onnxruntime-web";
import { check } from "./check.mjs";

const { ok, summary } = await check(ort, (name) => readFile(new URL(name, import.meta.url)));
console.log(summary);
process.exitCode = ok ? 0 : 1;
