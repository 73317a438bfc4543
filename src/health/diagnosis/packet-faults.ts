import { type Outcome, speaksTls } from "../../evidence/outcome.ts";

interface Span {
  readonly began: number;
  readonly ended: number;
}

/** A lost SYN is sent again after a second. */
const RETRANSMITTED_MS = 900;

/** On a busy machine, the times of healthy handshakes differ by a factor of two or three. */
const MIN_SPEED_RATIO = 6;
const MIN_OVERTAKERS = 2;

/** Handshakes that end closer together than this may have waited for the same thing. */
const SAME_MOMENT_MS = 40;

/** So many overtaken handshakes show loss. Fewer may be chance. */
export const MIN_RETRANSMITTED = 4;

const lengthOf = ({ began, ended }: Span): number => ended - began;

function finished(outcomes: readonly Outcome[]): Span[] {
  return outcomes.filter(speaksTls).map(({ began, ended = began }) => ({ began, ended }));
}

/** Whether any handshake finished late enough to have lost a packet. */
export function hasLateHandshake(outcomes: readonly Outcome[]): boolean {
  return finished(outcomes).some((span) => lengthOf(span) >= RETRANSMITTED_MS);
}

/**
 * Counts the handshakes that waited for a lost packet. A busy server, apiserver or client delays handshakes too, but it
 * delays all that are under way. While one waits for a lost packet, others begin and end at their usual speed.
 */
export function countRetransmitted(outcomes: readonly Outcome[]): number {
  const spans = finished(outcomes);
  const overtakes = (quick: Span, late: Span): boolean =>
    quick.began > late.began &&
    quick.ended + lengthOf(quick) < late.ended &&
    lengthOf(quick) * MIN_SPEED_RATIO < lengthOf(late);
  const ends = spans
    .filter((late) => lengthOf(late) >= RETRANSMITTED_MS)
    .filter((late) => spans.filter((quick) => overtakes(quick, late)).length >= MIN_OVERTAKERS)
    .map(({ ended }) => ended)
    .sort((a, b) => a - b);
  return ends.filter((ended, index) => index === 0 || ended - (ends[index - 1] ?? 0) >= SAME_MOMENT_MS).length;
}
