import type { ComponentChildren } from "preact";

export interface TableColumn<Row> {
  readonly name: string;
  readonly cell: (row: Row) => ComponentChildren;
  /** Numbers stand to the right, and prose wraps. */
  readonly kind?: "number" | "prose";
}

interface Props<Row> {
  readonly label: string;
  readonly rows: readonly Row[];
  readonly columns: readonly TableColumn<Row>[];
  /** Keeps a row's focus when others arrive above it. */
  readonly keyOf?: (row: Row) => string | number;
}

export function Table<Row>({ label, rows, columns, keyOf }: Props<Row>) {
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
