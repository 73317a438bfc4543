import { Recall } from "../gate/recall.ts";
import type { Candidate } from "../gate/roster.ts";
import type { Scene } from "../gate/scene.ts";
import { type Backend, serviceKey } from "../kube/callers.ts";
import { endpointSlices, services } from "../kube/services.ts";
import { webhookConfigurations } from "../kube/webhooks.ts";
import type { Apiservers } from "../probe/apiservers.ts";
import type { Canary } from "../probe/canary.ts";
import { type Dialler, speaksTls } from "../probe/dial.ts";
import { investigate, type Vantages } from "../probe/investigate.ts";
import { APART, BRIEF, callTo } from "../probe/sighting.ts";
import { dialsToSweep, sweep } from "../probe/sweep.ts";
import { type Target, targetOf } from "../probe/target.ts";
import { canaryVantages, dialFromHere, directVantage, localApiserver } from "../probe/vantages.ts";
import { podsOf } from "../snapshot/endpoints.ts";
import { amendSurvey, type Verdict, verdicts } from "../snapshot/evidence.ts";
import type { Guard } from "./guard.ts";
import { complainer } from "./log.ts";
import { Allowance, pause } from "./pacing.ts";
import { GREATEST_AGE, isSound, sweepInterval, Track } from "./track.ts";

const MOST_INVESTIGATIONS = 16;
const MOST_SWEEPS = 32;

/** For each apiserver, so that the whole cluster sees under two requests a minute while all is well. */
const ROTATION_INTERVAL = 35_000;

/** The apiserver caches 200 webhook clients, and leaks a transport for each that falls out. The rest come round rarely. */
const ROTATED_OFTEN = 48;

/** The leader's loop: it decides which backends to dial and when, and keeps their verdicts in the snapshot. */
export class Prober {
  readonly #guard: Guard;
  readonly #canary: Canary;
  readonly #apiservers: Apiservers;
  readonly #dialler: Dialler;
  readonly #term: AbortSignal;
  readonly #complain: (error: unknown) => void;
  readonly #allowance = new Allowance(500, 2000);
  /** Each new target costs the apiserver memory for good, so Services that come and go all day are not all probed. */
  readonly #guesses = new Allowance(200, 60_000);
  readonly #targets = new Recall<Target | undefined>();
  readonly #tracks = new Map<string, Track>();
  #investigations = 0;
  #sweeps = 0;
  #sweepInterval = sweepInterval(0);
  #rotationDue: number;
  #firstRound = true;
  /** Whether this process shares an apiserver's network. */
  #beside = false;

  constructor(guard: Guard, canary: Canary, apiservers: Apiservers, dialler: Dialler, term: AbortSignal) {
    this.#guard = guard;
    this.#canary = canary;
    this.#apiservers = apiservers;
    this.#dialler = dialler;
    this.#term = term;
    this.#complain = complainer(guard.log, "a probe failed");
    this.#rotationDue = guard.now() + ROTATION_INTERVAL;
  }

  /** Starts whatever dials are due, and waits for none. Yields after each backend. */
  *step(candidates: readonly Candidate[], scene: Scene): Generator<void> {
    const { snapshot } = this.#guard;
    for (const { metadata, until } of snapshot.list(verdicts))
      if (scene.now > until) snapshot.remove(verdicts, metadata.name);
    // Through a gap every backend looks gone. Forgetting them would have them all probed anew when it ends.
    const gap = [services, endpointSlices, ...webhookConfigurations].map((feed) => snapshot.gap(feed)).find(Boolean);
    if (gap) return amendSurvey(snapshot, { trouble: gap });

    const targets: Target[] = [];
    for (const { backend, speculative } of candidates) {
      const target = this.#targets.get(backend.key, scene, ({ cluster, policy }) =>
        targetOf(cluster, backend, policy.settings),
      );
      if (target) {
        targets.push(target);
        this.#attend(target, speculative, scene.now);
      } else {
        this.#tracks.delete(backend.key);
        this.#awaitPods(backend, scene);
      }
      yield;
    }
    const keys = new Set(candidates.map(({ backend }) => backend.key));
    for (const key of this.#tracks.keys()) if (!keys.has(key)) this.#tracks.delete(key);
    this.#targets.prune();
    this.#sweepInterval = sweepInterval(dialsToSweep(targets));
    snapshot.retain(verdicts, keys);
    this.#rotate(targets, scene.now);
    this.#firstRound &&= this.#investigations > 0;
    return amendSurvey(snapshot, {
      trouble: this.#canary.trouble ?? (this.#firstRound ? "the first probes are still under way" : undefined),
    });
  }

  #attend(target: Target, speculative: boolean, now: number): void {
    const verdict = this.#guard.snapshot.get(verdicts, target.backend.key);
    const track = this.#tracks.get(target.backend.key) ?? new Track(verdict);
    this.#tracks.set(target.backend.key, track);
    track.see(target.basis, speculative);
    const need = track.need(now, verdict);
    const allowance = speculative && !verdict ? this.#guesses : this.#allowance;
    // Guesses leave room for the backends that are in use.
    const room = this.#investigations < MOST_INVESTIGATIONS / (speculative ? 2 : 1);
    if (need && room && allowance.take()) {
      this.#ask(target, track, need === "glance" ? verdict : undefined);
    }
    if (track.isSweepDue(now) && this.#sweeps < MOST_SWEEPS) this.#sweep(target, track).catch(this.#complain);
  }

  /** Notes, now and then, that a backend with no ready endpoint still has pods: its grace runs from the last of them. */
  #awaitPods(backend: Backend, { cluster, policy, now }: Scene): void {
    const old = cluster.get(verdicts, backend.key);
    const service = backend.service && cluster.get(services, serviceKey(backend.service));
    const { startupGrace } = policy.settings;
    if (old?.podsSeen !== undefined && now - old.podsSeen < startupGrace / 4) return;
    if (service && podsOf(cluster, service).length > 0) {
      this.#guard.snapshot.put(
        verdicts,
        verdicts.read({ metadata: { name: backend.key }, podsSeen: now, until: now + startupGrace }),
      );
    } else if (old?.podsSeen === undefined) this.#guard.snapshot.remove(verdicts, backend.key);
  }

  /** Has the apiserver look again at the one sound backend that it has not dialled for longest. */
  #rotate(targets: readonly Target[], now: number): void {
    if (now < this.#rotationDue) return;
    const [next] = targets
      .map((target) => ({
        target,
        track: this.#tracks.get(target.backend.key),
        verdict: this.#guard.snapshot.get(verdicts, target.backend.key),
      }))
      .filter(
        ({ verdict }, index) =>
          verdict && isSound(verdict) && (index < ROTATED_OFTEN || verdict.until - now < GREATEST_AGE / 2),
      )
      .sort((a, b) => (a.track?.asked ?? 0) - (b.track?.asked ?? 0));
    this.#rotationDue = now + ROTATION_INTERVAL * this.#apiservers.count;
    if (next?.track && !next.track.busy) this.#ask(next.target, next.track, next.verdict);
  }

  /** With a verdict to `confirm`, one dial from each apiserver. Without, a whole investigation. */
  #ask(target: Target, track: Track, confirm: Verdict | undefined): void {
    track.begin(this.#guard.now(), !confirm);
    this.#investigations++;
    this.#find(target, track, confirm)
      .then((verdict) => (verdict ? this.#store(verdict, track) : track.stir()))
      .catch(this.#complain)
      .finally(() => {
        track.busy = false;
        this.#investigations--;
      });
  }

  async #find(target: Target, track: Track, confirm: Verdict | undefined): Promise<Verdict | undefined> {
    const { snapshot } = this.#guard;
    const apiservers = canaryVantages(snapshot, this.#canary, await this.#apiservers.list());
    this.#beside = localApiserver(snapshot) !== undefined;
    if (confirm) return (await stillHolds(confirm, target, apiservers)) ? confirm : undefined;
    const vantages: Vantages[] = this.#beside ? [apiservers, [directVantage(snapshot)]] : [apiservers];
    // Beside the apiserver a sweep sees each endpoint for nothing.
    const eachEndpoint = !this.#beside || apiservers.length > 1 || track.lastSweep?.endpointFails === true;
    return investigate(snapshot, target, { vantages, eachEndpoint });
  }

  #store(found: Verdict, track: Track): void {
    const { snapshot, log } = this.#guard;
    if (this.#term.aborted) return;
    const now = this.#guard.now();
    const old = snapshot.get(verdicts, found.metadata.name);
    const until = track.end(now, found, this.#beside);
    // A probe that could not be made does not undo a success.
    if (found.state === "unknown" && old?.state === "reachable") return;
    const same = old?.state === found.state && old.cause === found.cause;
    const since = same && old.fingerprint === found.fingerprint ? old.since : now;
    const proven = found.proven || (found.state === "degraded" && now - since >= APART);
    snapshot.put(verdicts, verdicts.read({ ...found, proven, since, until, served: track.lastSweep?.served }));
    if (!same)
      log.info(
        { backend: found.metadata.name, state: found.state, cause: found.cause, detail: found.message || undefined },
        "probed",
      );
  }

  async #sweep(target: Target, track: Track): Promise<void> {
    const { snapshot, now } = this.#guard;
    track.sweeping = true;
    this.#sweeps++;
    try {
      await pause(Math.random() * 1000, this.#term);
      if (this.#term.aborted) return;
      const seen = await sweep(target, (dial) => dialFromHere(snapshot, dial, this.#dialler));
      if (this.#term.aborted) return;
      const verdict = snapshot.get(verdicts, target.backend.key);
      track.swept(now(), seen, verdict, this.#sweepInterval);
      if (verdict && seen.served) snapshot.put(verdicts, { ...verdict, served: seen.served });
    } finally {
      track.sweeping = false;
      this.#sweeps--;
    }
  }
}

async function stillHolds({ state }: Verdict, target: Target, apiservers: Vantages): Promise<boolean> {
  const outcomes = await Promise.all(apiservers.map((vantage) => vantage.dial(callTo(target, BRIEF))));
  if (state !== "reachable") return outcomes.every((outcome) => !speaksTls(outcome) && outcome.result !== "unknown");
  // A dial that trusts nobody ends so when the path, the dates and the name are all right.
  return (
    outcomes.some(speaksTls) &&
    outcomes.every(({ result }) => result === "certificate-untrusted" || result === "unknown")
  );
}
