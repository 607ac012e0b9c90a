import type { ClusterRequest } from '@tensorcat/cluster';
import type { JobResult, MergeResult } from '@tensorcat/io';
import type { JobFlags } from '../commands/flags.js';
import { interruptible } from '../terminal/interrupt.js';
import { printJson, printNote, printResult, warnUnless } from '../terminal/print.js';
import { followJob, warnOfNoWorker, withCluster } from './session.js';

/** The queue has the absolute names that all hosts share. The summary has them as they were typed. */
function withTypedNames(result: Partial<JobResult & MergeResult>, output: string): object {
  const [shared, typed] = [result.output!, output].map((name) => name.split('{}')[0]!);
  const asTyped = (name: string): string => typed + name.slice(shared!.length);
  const parts = result.parts?.map((part) => ({ ...part, name: asTyped(part.name) }));
  const files = result.files?.map((file) => ({ ...file, location: asTyped(file.location) }));
  return { ...result, output, parts, files };
}

/** Returns what the local call would, or with `detach` prints the job's id instead. */
export function submit<Result>(
  operation: ClusterRequest['operation'],
  inputs: readonly string[],
  options: JobFlags & { queue: string },
): Promise<Result | undefined> {
  const { queue, output, detach, rangeSize: rangeBytes, json, quiet } = options;
  const request = { ...options, backend: undefined, operation, inputs } as ClusterRequest;
  return withCluster(queue, (cluster) =>
    interruptible(async (signal) => {
      const submitting = { onWarning: warnUnless(quiet), rangeBytes, signal };
      const { id, joined, result } = await cluster.submit(request, submitting);
      if (!quiet)
        printNote(joined ? `Joined job ${id}, which is the same.` : `Submitted job ${id}.`);
      if (detach) {
        if (!joined && (await cluster.workers()) === 0) warnOfNoWorker(cluster);
        return void (json ? printJson({ job: id, joined }) : printResult(id));
      }
      const { size } = await followJob(cluster, id, { quiet, signal });
      return { ...withTypedNames(result as object, output), bytes: size, job: id } as Result;
    }),
  );
}
