import { Follower } from "../../cluster/follower.js";
import type { Lead } from "../../cluster/lead.js";
import { snapshotOf } from "../../cluster/messages.js";
import { invalid } from "../../core/errors.js";
import type * as pb from "../../wire/generated/messages.js";
import type { Context } from "../context.js";
import { errorMessage, unary } from "./calls.js";

export function clusterService({ cluster, curricula, store }: Context): pb.ClusterServiceHandlers {
  const lead = (): Lead => {
    if (!(cluster instanceof Follower)) return cluster;
    throw invalid(`That server is itself a follower. Follow its lead, ${cluster.lead}.`);
  };
  return {
    Follow(call) {
      const end = () => void (call.destroyed || call.end());
      call.on("error", () => {}).once("end", end);
      call.once("data", ({ hello }: pb.FollowRequest__Output) => {
        try {
          if (!hello) throw invalid("The first request must be `hello`.");
          lead().admit(call, hello);
        } catch (error) {
          call.write({ error: errorMessage(error) });
          end();
        }
      });
    },
    PinGroups: unary(async ({ curriculum, groups }) => {
      lead();
      const { pins } = await curricula.get(curriculum);
      return { epochs: (await pins.pin(groups)).map(({ number }) => number) };
    }),
    GetSnapshot: unary(({ curriculum, number }) => {
      lead();
      return { snapshot: snapshotOf(store, curriculum, number) };
    }),
    ListFollowers: unary(async (request): Promise<pb.ListFollowersResponse> => {
      if (!(cluster instanceof Follower)) return { followers: cluster.followers };
      return (await cluster.link.channel()).unary("ClusterService.ListFollowers", request);
    }),
  };
}
