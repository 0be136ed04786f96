import type { ComponentChildren } from "preact";

interface SectionProps {
  readonly title: string;
  readonly hint?: ComponentChildren;
  /** Closed until the reader opens it. */
  readonly isFolded?: boolean | undefined;
  readonly children: ComponentChildren;
}

export function Section({ title, hint, isFolded, children }: SectionProps) {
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

export interface TableColumn<Row> {
  readonly name: string;
  readonly cell: (row: Row) => ComponentChildren;
  /** Numbers stand to the right, and prose wraps. */
  readonly kind?: "number" | "prose";
}

interface TableProps<Row> {
  readonly label: string;
  readonly rows: readonly Row[];
  readonly columns: readonly TableColumn<Row>[];
  /** Keeps a row's focus when others arrive above it. */
  readonly keyOf?: (row: Row) => string | number;
}

export function Table<Row>({ label, rows, columns, keyOf }: TableProps<Row>) {
  return (
    <section class="scroll" aria-label={label}>
      <table>
        <thead>
          <tr>
            {columns.map(({ name, kind }) => (
              <th scope="col" class={kind}>
                {name}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={keyOf ? keyOf(row) : index}>
              {columns.map(({ name, cell, kind }) => (
                <td class={kind} data-name={name}>
                  {kind ? cell(row) : <div class="name">{cell(row)}</div>}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

interface TableSectionProps<Row>
  extends Omit<SectionProps, "children">,
    Omit<TableProps<Row>, "label"> {
  /** Shown instead of a table with no rows. */
  readonly whenEmpty?: string;
}

/** A section that holds one table. */
export function TableSection<Row>({
  title,
  hint,
  isFolded,
  whenEmpty,
  ...table
}: TableSectionProps<Row>) {
  const isEmpty = whenEmpty !== undefined && table.rows.length === 0;
  return (
    <Section title={title} hint={hint} isFolded={isFolded}>
      {isEmpty ? <p class="card hint">{whenEmpty}</p> : <Table label={title} {...table} />}
    </Section>
  );
}
