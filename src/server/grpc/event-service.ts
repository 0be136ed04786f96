import { filter } from "rxjs";
import type { RigEvent } from "../../curriculum/events.js";
import { outcomeOf } from "../../lanes/episode.js";
import type * as pb from "../../wire/generated/messages.js";
import type { Context } from "../context.js";

export function eventService({ events }: Context): pb.EventServiceHandlers {
  return {
    Watch(call) {
      const { curriculum } = call.request;
      let missed = 0;
      const subscription = events
        .pipe(filter((event) => curriculum === "" || event.curriculum === curriculum))
        .subscribe({
          next(event) {
            // A slow watcher must neither hold up training nor fill our memory.
            if (call.writableNeedDrain && event.type !== "epoch") {
              missed++;
              return;
            }
            call.write({ ...encodeEvent(event), curriculum: event.curriculum, missed });
            missed = 0;
          },
          complete: () => call.end(),
        });
      const stop = () => subscription.unsubscribe();
      call.on("cancelled", stop).on("error", stop);
      call.write({ watching: true, curriculum });
    },
  };
}

function encodeEvent(event: RigEvent): pb.WatchResponse {
  if (event.type === "rigger") return { rigger: event.progress };
  if (event.type === "epoch") return { epoch: event };
  const { environment, episodes } = event;
  return {
    episodes: {
      environment,
      outcomes: episodes.map(outcomeOf),
      steps: episodes.map(({ steps }) => steps),
      envReturns: episodes.map(({ result }) => result?.envReturn ?? 0),
      wrapperSets: episodes.map(({ plan }) => plan.set.hash),
      seeds: episodes.map(({ plan }) => String(plan.seed ?? "")),
      tasks: episodes.map(({ plan }) => plan.task ?? ""),
      epochs: episodes.flatMap(({ plan }) => plan.epoch ?? []),
    },
  };
}
