import type { Objects } from "../kube/feed.ts";
import type { Policy } from "../policy/policy.ts";
import type { Scene } from "./scene.ts";

/** One question that was put to the cluster's objects, with its answer. */
interface Reading {
  readonly method: keyof Objects;
  readonly subject: unknown;
  readonly key: string | undefined;
  readonly answer: unknown;
}

interface Kept<T> {
  readonly value: T;
  readonly policy: Policy;
  readonly readings: readonly Reading[];
}

/**
 * Keeps one result for each backend, until the policy or an object that went into it is another. A snapshot never changes
 * an object in place, so looking each one up again is enough to tell. A result that read the time is not kept.
 */
export class Recall<T> {
  readonly #kept = new Map<string, Kept<T>>();
  readonly #asked = new Set<string>();

  /** `compute` must depend on nothing but the key and the scene that it is given. */
  get(key: string, scene: Scene, compute: (scene: Scene) => T): T {
    const { cluster, policy } = scene;
    this.#asked.add(key);
    const kept = this.#kept.get(key);
    if (kept?.policy === policy && kept.readings.every((reading) => stillHolds(reading, cluster))) return kept.value;
    const readings: Reading[] = [];
    let timeless = true;
    const value = compute({
      cluster: recorded(cluster, readings),
      policy,
      get now() {
        timeless = false;
        return scene.now;
      },
    });
    if (timeless) this.#kept.set(key, { value, policy, readings });
    else this.#kept.delete(key);
    return value;
  }

  /** Forgets what was not asked for since the last call. */
  prune(): void {
    for (const key of this.#kept.keys()) if (!this.#asked.has(key)) this.#kept.delete(key);
    this.#asked.clear();
  }
}

function ask(objects: Objects, method: keyof Objects, subject: unknown, key: string | undefined): unknown {
  return (objects[method] as (subject: unknown, key?: string) => unknown)(subject, key);
}

function stillHolds({ method, subject, key, answer }: Reading, objects: Objects): boolean {
  const current = ask(objects, method, subject, key);
  if (!Array.isArray(answer) || !Array.isArray(current)) return current === answer;
  return current.length === answer.length && current.every((item, index) => item === answer[index]);
}

function recorded(objects: Objects, readings: Reading[]): Objects {
  const noting = <M extends keyof Objects>(method: M): Objects[M] =>
    ((subject: unknown, key?: string) => {
      const answer = ask(objects, method, subject, key);
      if (!readings.some((each) => each.method === method && each.subject === subject && each.key === key)) {
        readings.push({ method, subject, key, answer });
      }
      return answer;
    }) as Objects[M];
  return {
    list: noting("list"),
    get: noting("get"),
    find: noting("find"),
    earlier: noting("earlier"),
    gap: noting("gap"),
    complete: noting("complete"),
    derive: noting("derive"),
  };
}
