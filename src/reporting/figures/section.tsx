import type { ComponentChildren } from "preact";

interface Props {
  readonly title: string;
  readonly hint?: ComponentChildren;
  /** Closed until the reader opens it. */
  readonly isFolded?: boolean | undefined;
  readonly children: ComponentChildren;
}

export function Section({ title, hint, isFolded, children }: Props) {
  const heading = <h2>{title}</h2>;
  const body = (
    <>
      {hint && <p class="hint">{hint}</p>}
      {children}
    </>
  );
  return isFolded ? (
    <details class="section">
      <summary>{heading}</summary>
      {body}
    </details>
  ) : (
    <section class="section">
      {heading}
      {body}
    </section>
  );
}
