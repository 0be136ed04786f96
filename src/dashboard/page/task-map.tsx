import { useState } from "preact/hooks";
import { Section } from "../../reporting/figures/layout.js";
import { type Rate, ROUTES } from "../../reporting/views/api.js";
import type { CurriculumView } from "../../reporting/views/curricula.js";
import { counted } from "../../util/text.js";
import { Choice, describeRate, Link } from "./parts.js";
import { useRemembered } from "./place.js";

const EPOCHS_SHOWN = 20;
const TASKS_SHOWN = 16;
const SHADES = ["0%", "1–20%", "21–40%", "41–60%", "61–80%", "81–100%"];
const MODES = { plain: "With no lesson", lesson: "Under its lesson" };

export function TaskMap({ name, epochs, tasks, tasksLeftOut }: CurriculumView) {
  const [mode, setMode] = useRemembered("success", ["plain", "lesson"]);
  const [shown, show] = useRemembered("tasks", ["some", "all"]);
  const isWhole = shown === "all";
  // Until the reader goes back, the map follows the newest epoch.
  const [pinnedEnd, pinEnd] = useState<number | undefined>(undefined);
  const end = pinnedEnd ?? epochs.length;
  const columns = epochs.slice(Math.max(0, end - EPOCHS_SHOWN), end).map(({ epoch }) => epoch);
  const rows = tasks
    .map(({ label, cells }) => ({
      label,
      rates: new Map(cells.map((cell) => [cell.epoch, cell[mode]])),
    }))
    .filter(({ rates }) => columns.some((epoch) => rates.get(epoch)));
  const more =
    tasksLeftOut > 0
      ? ` It leaves out the ${counted(tasksLeftOut, "task")} measured in the fewest epochs.`
      : "";
  return (
    <Section
      title="Tasks by epoch"
      hint={`Each task's success, in per cent. Point at a cell for its episodes and faults. A blank cell was not measured.${more}`}
    >
      <div class="card stack">
        <div class="row spread">
          <Choice label="Success to show" options={MODES} chosen={mode} onChoose={setMode} />
          <Shades />
        </div>
        {rows.length === 0 ? (
          <p class="hint">No task has been measured {MODES[mode].toLowerCase()} in these epochs.</p>
        ) : (
          <section class="map" aria-label="Tasks by epoch">
            <table>
              <thead>
                <tr>
                  <th scope="col">Epoch</th>
                  {columns.map((epoch) => (
                    <th scope="col" key={epoch}>
                      {epoch}
                    </th>
                  ))}
                </tr>
              </thead>
              <tbody>
                {rows.slice(0, isWhole ? undefined : TASKS_SHOWN).map(({ label, rates }) => (
                  <tr key={label}>
                    <th scope="row" title={label}>
                      <Link to={ROUTES.episodes({ curriculum: name, task: label })}>{label}</Link>
                    </th>
                    {columns.map((epoch) => (
                      <Cell key={epoch} rate={rates.get(epoch)} />
                    ))}
                  </tr>
                ))}
              </tbody>
            </table>
          </section>
        )}
        <div class="row">
          {rows.length > TASKS_SHOWN && (
            <button
              type="button"
              aria-expanded={isWhole}
              onClick={() => show(isWhole ? "some" : "all")}
            >
              {isWhole ? "Show fewer tasks" : `Show all ${counted(rows.length, "task")}`}
            </button>
          )}
          {epochs.length > EPOCHS_SHOWN && (
            <>
              <button
                type="button"
                aria-disabled={end <= EPOCHS_SHOWN}
                onClick={() => pinEnd(Math.max(EPOCHS_SHOWN, end - EPOCHS_SHOWN))}
              >
                Earlier epochs
              </button>
              <button
                type="button"
                aria-disabled={end === epochs.length}
                onClick={() =>
                  pinEnd(end + EPOCHS_SHOWN < epochs.length ? end + EPOCHS_SHOWN : undefined)
                }
              >
                Later epochs
              </button>
            </>
          )}
        </div>
      </div>
    </Section>
  );
}

/** The class that colours a success rate. */
export const shadeOf = (rate: number) => `shade-${Math.ceil(Math.round(rate * 100) / 20)}`;

export function Shades({ hasUnmeasured = false }) {
  return (
    <ul class="legend" aria-label="Colours">
      {SHADES.map((words, shade) => (
        <li>
          <span class={`chip shade-${shade}`} /> {words}
        </li>
      ))}
      {hasUnmeasured && (
        <li>
          <span class="chip" /> Not measured
        </li>
      )}
    </ul>
  );
}

function Cell({ rate }: { rate: Rate | null | undefined }) {
  if (!rate) return <td />;
  return (
    <td class={shadeOf(rate.rate)} title={describeRate(rate)}>
      {Math.round(rate.rate * 100)}
    </td>
  );
}
