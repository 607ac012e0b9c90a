// Callers ask for the language of a text, one at a time and at their own lengths. Their requests
// are padded into batches for a model in onnxruntime-node, and each gets its own answer.
import assert from 'node:assert/strict';
import { tensor } from '@tensorcat/core';
import { createBatcher } from '@tensorcat/rxjs';
import ort from 'onnxruntime-node';
import { LANGUAGES, tokenise, trainModel } from './model/language.js';

const session = await ort.InferenceSession.create(trainModel());
const toOrt = ({ dtype, data, shape }) => new ort.Tensor(dtype, data, shape);
const infer = ({ ids, mask }) => session.run({ ids: toOrt(ids), mask: toOrt(mask) });

// The padding is zeros, so the mask tells the model what to ignore.
const batcher = createBatcher(
  (batch, { lengths }) => {
    console.log(`Batch [${batch.ids.shape}], true lengths ${lengths.ids}`);
    return infer(batch);
  },
  { maxSize: 4, maxDelayMs: 5, pad: { axis: 1, trim: false } },
);

function requestFor(text) {
  const ids = tokenise(text);
  return { ids: tensor([ids], { dtype: 'int64' }), mask: tensor([ids.map(() => 1)]) };
}

async function ask([text, expected]) {
  const { probabilities } = await batcher.submit(requestFor(text));
  const best = Math.max(...probabilities.data);
  const language = LANGUAGES[probabilities.data.indexOf(best)];
  console.log(`${language} (${best.toFixed(3)}): ${text}`);
  assert.equal(language, expected);
  const alone = await infer(requestFor(text));
  alone.probabilities.data.forEach((p, at) => assert(Math.abs(p - probabilities.data[at]) < 1e-4));
}

const malformed = {
  ...requestFor('oops'),
  mask: tensor([
    [1, 1],
    [1, 1],
  ]),
};
const refused = batcher.submit(malformed).catch((error) => error);
await Promise.all(
  [
    ['where is the other house', 'English'],
    ['die katze ist nicht in dem garten', 'German'],
    ['la casa de los perros', 'Spanish'],
    ['they are going home with their friends', 'English'],
    ['ich schreibe einen brief', 'German'],
    ['que quieres para la cena', 'Spanish'],
  ].map(ask),
);
console.log(`The malformed request failed alone: ${(await refused).message}`);
await batcher.close();
await session.release();
