import { Follower } from "../../cluster/follower.js";
import type { Lead } from "../../cluster/lead.js";
import { snapshotOf } from "../../cluster/snapshot.js";
import { invalid } from "../../core/errors.js";
import type { ClusterServiceHandlers } from "../../wire/generated/rigline/v1/ClusterService.js";
import type { FollowRequest__Output } from "../../wire/generated/rigline/v1/FollowRequest.js";
import type { ListFollowersResponse } from "../../wire/generated/rigline/v1/ListFollowersResponse.js";
import type { Context } from "../context.js";
import { errorMessage, unary } from "./calls.js";

export function clusterService({ cluster, curricula, store }: Context): ClusterServiceHandlers {
  const lead = (): Lead => {
    if (!(cluster instanceof Follower)) return cluster;
    throw invalid(`That server is itself a follower. Follow its lead, ${cluster.lead}.`);
  };
  return {
    Follow(call) {
      const end = () => void (call.destroyed || call.end());
      call.on("error", () => {}).once("end", end);
      call.once("data", ({ hello }: FollowRequest__Output) => {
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
    ListFollowers: unary(async (request): Promise<ListFollowersResponse> => {
      if (!(cluster instanceof Follower)) return { followers: cluster.followers };
      return (await cluster.link.channel()).unary("ClusterService.ListFollowers", request);
    }),
  };
}
