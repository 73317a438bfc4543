import type { Objects } from "../kube/feed.ts";
import { internalIPsOf, isFake, nodes, podCIDRsOf } from "../kube/nodes.ts";
import { parseAddress } from "../net/address.ts";
import { parseCidr, type Span, spanOf } from "../net/cidr.ts";
import { RangeSet } from "../net/range-set.ts";

/** Addresses that belong to nodes, and whose each is. */
export interface NodeSpans {
  readonly ranges: RangeSet;
  readonly each: readonly { readonly node: string; readonly written: string; readonly span: Span }[];
}

function gather(each: NodeSpans["each"]): NodeSpans {
  return { each, ranges: new RangeSet(each.map(({ span }) => span)) };
}

function findSpans(objects: Objects): { readonly addresses: NodeSpans; readonly podBlocks: NodeSpans } {
  const real = objects.list(nodes).filter((node) => !isFake(node));
  const addresses = real.flatMap((node) =>
    internalIPsOf(node).flatMap((written) => {
      const address = parseAddress(written);
      return address ? { node: node.metadata.name, written, span: spanOf(address) } : [];
    }),
  );
  const podBlocks = real.flatMap((node) =>
    podCIDRsOf(node).flatMap((written) => {
      const span = parseCidr(written);
      return span ? { node: node.metadata.name, written, span } : [];
    }),
  );
  return { addresses: gather(addresses), podBlocks: gather(podBlocks) };
}

/** The nodes' own addresses and their pod blocks. The nodes that vcluster makes up have neither. */
export function nodeSpansOf(objects: Objects): ReturnType<typeof findSpans> {
  return objects.derive(findSpans);
}
