import { execFile } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { requirePython, temporaryFolder } from '@tensorcat/fixtures';
import { expect, test } from 'vitest';

const CLI = fileURLToPath(new URL('../../../../apps/cli/bin/tensorcat.js', import.meta.url));
const SCRIPT = fileURLToPath(new URL('checkpoints.py', import.meta.url));
const PLAIN_RULES = {
  '*.o_proj.weight': 1,
  '*.down_proj.weight': 1,
  '*norm.weight': 'same',
  '*': 0,
};

// One test, since importing PyTorch and transformers takes seconds.
test(
  'transformers loads a merge of each form of checkpoint, with the same logits',
  { timeout: 300_000 },
  async (context) => {
    const python = requirePython(context, ['torch', 'transformers', 'safetensors']);
    const cwd = temporaryFolder(context);
    const env = { ...process.env, HF_HUB_OFFLINE: '1' };
    const run = (command: string, args: string[]) =>
      promisify(execFile)(command, args, { cwd, env }).then(
        (output) => ({ code: 0, ...output }),
        (error) => error,
      );
    const merge = (line: string) => run(process.execPath, [CLI, 'merge', ...line.split(' ')]);
    const models: string[] = [];
    async function mergeToModel(line: string): Promise<void> {
      models.push(`model-${models.length}/`);
      expect(await merge(`${line} -o ${models.at(-1)}`), line).toMatchObject({
        code: 0,
        stderr: '',
      });
    }
    const saved = await run(python, [SCRIPT, 'save', cwd]);
    expect(saved.code, saved.stderr).toBe(0);

    for (const layout of ['fsdp', 'hybrid', 'mesh']) {
      await mergeToModel(`${layout}-distcp --prefix model.`);
      await mergeToModel(`${layout}-safetensors`);
      await mergeToModel(`${layout}-dtensor --max-shard-size 40KB`);
    }
    await mergeToModel('old/pytorch_model.bin');
    await mergeToModel('published --max-shard-size 5GB');
    expect(readdirSync(join(cwd, models.at(-1)))).toContain('generation_config.json');

    const all = await merge('fsdp-distcp -o all.safetensors');
    expect(all.stdout).toMatch(/model\. \(21\), optimizer\. \(63\).*--prefix/);

    // The refusal names the rules to add, and with those the model loads.
    const writeRules = (rules: object) =>
      writeFileSync(join(cwd, 'rules.json'), JSON.stringify(rules));
    writeRules(PLAIN_RULES);
    const refused = await merge('tied --rules rules.json -o refused/');
    expect(existsSync(join(cwd, 'refused'))).toBe(false);
    const advice = [...refused.stderr.matchAll(/"(\S+)" has .* the rule (\{.*\})/g)];
    expect(advice).toHaveLength(6);
    writeRules({
      ...Object.fromEntries(advice.map(([, name, rule]) => [name, JSON.parse(rule)])),
      ...PLAIN_RULES,
    });
    await mergeToModel('tied --rules rules.json');
    // Cut again as they were, which pads the vocabulary and repeats the key heads, and merged once more.
    expect(await merge(`${models.at(-1)} --rules rules.json --ranks 4 -o again-{}/`)).toMatchObject(
      { code: 0 },
    );
    await mergeToModel('again-0 again-1 again-2 again-3 --rules rules.json');

    // The safetensors form records no whole shape, so the configuration or the norms must show a missing last rank.
    rmSync(join(cwd, 'fsdp-safetensors/shard-00004-model-00001-of-00001.safetensors'));
    expect((await merge('fsdp-safetensors -o refused/')).stderr).toMatch(
      /hidden size in .*config.json, which is 32.* every rank/,
    );
    for (const layout of ['fsdp', 'hybrid', 'mesh'])
      rmSync(join(cwd, `${layout}-safetensors/config.json`));
    expect((await merge('fsdp-safetensors -o refused/')).stderr).toMatch(/embedding is 32 wide/);
    for (const layout of ['hybrid', 'mesh'])
      expect(await merge(`${layout}-safetensors -o ${layout}.safetensors`)).toMatchObject({
        code: 0,
      });
    expect(readFileSync(join(cwd, 'model-9/model.safetensors'), 'latin1')).toContain(
      '"format":"pt"',
    );

    const loaded = await run(python, [SCRIPT, 'load', cwd, ...models]);
    expect(loaded.stdout.trim().split('\n'), loaded.stderr).toEqual(models);
  },
);
