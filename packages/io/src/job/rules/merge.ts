// The rules of a merge: from a rules file, or from the offsets that the pieces record.
import { selectEntry, type Context, type Dataset } from '@tensorcat/core';
import {
  checkDType,
  checkInputCount,
  didYouMean,
  invalidOption,
  listSome,
  optionText,
} from '@tensorcat/core/internal';
import type { DecodedDataset } from '../../formats/driver.js';
import { readText } from '../../inputs/text.js';
import { isFloat } from '../../inspect/values.js';
import { describeLocation } from '../../stores/location.js';
import type { JobRequest } from '../options.js';
import { isModelFolder, keptEntries, type PlannedEntry } from '../plan.js';
import { arePieces } from './holders.js';
import type { JobInput, Planned } from './inputs.js';
import { contradictionOf, refuseCastOfQuantized, type ModelShape } from './model-checks.js';
import { findModelFiles } from './model-files.js';
import {
  listRules,
  matches,
  parseRules,
  prefixesOf,
  ruleFinder,
  type RuleList,
} from './patterns.js';
import { checkRankFiles } from './rank-files.js';
import { planTensors, resolveEntries } from './resolve.js';

const MODEL_PART = /(^|\.)(model|module|net|network|state_dict|model_state(_dict)?)\.$/;

interface MergeRuleOptions extends Pick<JobRequest, 'cast' | 'unsafe' | 'ranks' | 'prefix'> {
  axis?: number;
  model?: ModelShape;
}

/** Each name's rule is that of the first pattern that matches it. */
export function resolveMerge(
  inputs: readonly Dataset[],
  rules: RuleList,
  { axis, cast, unsafe, ranks = 1, prefix = '', model }: MergeRuleOptions,
): PlannedEntry[] {
  if (axis !== undefined && !Number.isSafeInteger(axis)) {
    throw invalidOption('axis', axis, 'Give a whole number.');
  }
  if (cast !== undefined) checkDType(cast);
  if (cast !== undefined && !isFloat(cast)) {
    throw invalidOption('cast', cast, 'A merge casts floats to floats. Give one such as bfloat16.');
  }
  const findRule = ruleFinder(rules);
  const unused = new Set(rules.keys());
  const recordsOffsets = inputs.some(({ entries }) => entries.some(({ shard }) => shard));
  const entries = resolveEntries(inputs, {
    ranks,
    skipping: `${takingTheModel(inputs, prefix)}give it the rule "skip"`,
    dtypeOf: (_name, dtype) => (cast && isFloat(dtype) ? cast : dtype),
    ruleOf(name, holders) {
      const index = findRule(name) ?? -1;
      unused.delete(index);
      const [pattern, given] = rules[index] ?? [];
      if (given !== undefined) return { pattern, rule: given };
      // A whole tensor is copied, unless the point is to cut it.
      if (inputs.length === 1 || arePieces(holders)) return { rule: ranks > 1 ? axis : 'copy' };
      if (holders.length === 1) return { rule: 'copy' };
      // Where pieces record their offsets, what several ranks hold with none is a replica.
      const replica = holders.length === inputs.length ? 'same' : 'copy';
      return { rule: axis ?? (recordsOffsets ? replica : undefined) };
    },
    check: model && ((entry, parts) => contradictionOf(model, entry, parts, ranks)),
    otherProblems: (names) => [...unused].flatMap((index) => unusedRule(rules[index]![0], names)),
  });
  const kept = new Set(keptEntries({ entries }).map(({ name }) => name));
  if (cast && !unsafe) refuseCastOfQuantized(inputs, kept, cast);
  return entries;
}

function tensorNamesOf(inputs: readonly Dataset[]): string[] {
  const names = new Set<string>();
  for (const { entries } of inputs)
    for (const { name, spec, raw } of entries) if (spec ?? raw) names.add(name);
  return [...names];
}

/** In a bare state dict, "model." is only the part of the model before this weight. */
function headBeside(prefix: string): string {
  return prefix.replace(/[^.]*\.$/, 'lm_head.weight');
}

/** A training checkpoint holds the model beside objects such as the state of a random generator. */
function takingTheModel(inputs: readonly Dataset[], prefix: string): string {
  const others = inputs.flatMap(({ entries }) => entries.filter(({ spec, raw }) => !spec && !raw));
  const names = others.length > 0 ? tensorNamesOf(inputs) : [];
  const model = prefixesOf(names).find((found) => MODEL_PART.test(found.prefix))?.prefix;
  if (!model || others.some(({ name }) => name.startsWith(model))) return '';
  if (names.includes(headBeside(model))) return '';
  return `pass ${optionText('prefix', prefix + model)} to take the model alone, or `;
}

/** A typing mistake, or a file whose keys were sorted, would leave names to a rule with another axis. */
function unusedRule(pattern: string, names: readonly string[]): string[] {
  if (pattern === '*') return [];
  const rule = `The rule ${JSON.stringify(pattern)}`;
  if (names.some((name) => matches(pattern, name)))
    return [`${rule} matches only names that earlier rules decide. Move it up, or remove it.`];
  return [`${rule} matches no name. ${didYouMean(pattern, names)}Correct it, or remove it.`];
}

/** An input as a rank: FILE#NAME has that one entry, and a prefix leaves the names under it, without it. */
export function rankOf(dataset: DecodedDataset, select?: string, prefix = ''): Dataset {
  const rank =
    select === undefined ? dataset : { ...dataset, entries: [selectEntry(dataset, select)] };
  if (prefix === '') return rank;
  if (dataset.table)
    throw invalidOption('prefix', prefix, `${dataset.name} is a table. Leave it out.`);
  const entries = rank.entries.flatMap((entry) =>
    entry.name.startsWith(prefix) ? { ...entry, name: entry.name.slice(prefix.length) } : [],
  );
  // PyTorch's plain values are named as its tensors are. Other metadata is the whole file's.
  const keepsOthers = !dataset.format.startsWith('torch');
  const metadata = new Map<string, string>();
  for (const [key, value] of dataset.metadata) {
    if (key.startsWith(prefix)) metadata.set(key.slice(prefix.length), value);
    else if (keepsOthers) metadata.set(key, value);
  }
  return { ...rank, entries, metadata, select: undefined };
}

/** Refuses a prefix that is unlikely to be meant. Returns the names that it leaves out. */
export function checkPrefix(inputs: readonly Dataset[], prefix = ''): string[] {
  if (prefix === '') return [];
  if (typeof prefix !== 'string') throw invalidOption('prefix', prefix, 'Give text.');
  const names = [...new Set(inputs.flatMap(({ entries }) => entries.map(({ name }) => name)))];
  if (names.some((name) => name.startsWith(`${prefix}.`))) {
    const remedy = `Names would start with a dot. Pass ${optionText('prefix', `${prefix}.`)}.`;
    throw invalidOption('prefix', prefix, remedy);
  }
  if (names.includes(prefix))
    throw invalidOption('prefix', prefix, 'That is a whole name. Give less of it.');
  const outside = names.filter((name) => !name.startsWith(prefix));
  if (outside.length < names.length) return outside;
  const known = listSome(prefixesOf(tensorNamesOf(inputs)).map((found) => found.prefix));
  const remedy = known ? `Give one of: ${known}` : 'Leave it out.';
  throw invalidOption('prefix', prefix, `No name starts so. ${remedy}`);
}

async function readRules({ rules, http }: JobRequest, context: Context): Promise<RuleList> {
  if (typeof rules !== 'string') return listRules(rules);
  const text = await readText(rules, { context, http }, '`rules` takes a JSON file.');
  return parseRules(text, describeLocation(rules));
}

export async function planMerge(
  request: JobRequest,
  opened: JobInput[],
  context: Context,
): Promise<Planned> {
  const { prefix, limits, asGiven, format } = request;
  checkInputCount(opened.length, { limits });
  const whole = opened.map(({ dataset, select }) => rankOf(dataset, select));
  const outside = checkPrefix(whole, prefix);
  const datasets = whole.map((dataset) => rankOf(dataset, undefined, prefix));
  const rules = await readRules(request, context);
  const locations = opened.map(({ ref }) => ref.location);
  const { files, shape } = await findModelFiles(locations, request, context);
  const model = asGiven ? undefined : shape;
  if (model && prefix && isModelFolder(request) && outside.includes(headBeside(prefix))) {
    const shorter = prefix.replace(/[^.]*\.$/, '');
    const remedy = shorter ? `Pass ${optionText('prefix', shorter)}` : 'Leave it out';
    const problem = `The model would lack ${JSON.stringify(headBeside(prefix))}.`;
    throw invalidOption('prefix', prefix, `${problem} ${remedy}, or pass \`asGiven: true\`.`);
  }
  const assumedRanks = asGiven ? undefined : await checkRankFiles(opened, model, context);
  const entries = resolveMerge(datasets, rules, { ...(request as MergeRuleOptions), model });
  for (const name of outside) entries.push({ name, rule: 'skip' });
  const planned = await planTensors(request, opened, datasets, entries);
  // Many releases of transformers refuse a file whose metadata names no framework.
  if (format === 'safetensors')
    planned.metadata = [...new Map([['format', 'pt'], ...planned.metadata!])];
  return { ...planned, prefix, modelFiles: files, assumedRanks };
}
