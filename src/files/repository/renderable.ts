import type { Document } from "../../util/yaml/documents.ts";

/** A kustomization or a chart, whose result is one apply. */
export interface Renderable {
  readonly kind: "overlay" | "chart";
  readonly folder: string;
  /** What a person would run to render it. */
  readonly command: string;
  /** The plain manifests that it is made of. */
  readonly resources: readonly string[];
  /** Throws Unchecked, or an InputError for output that cannot be read. */
  render(): Promise<Document[]>;
}
