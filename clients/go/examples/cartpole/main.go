// Steps CartPole, then lets the rigger write an epoch for a policy that falls too soon.
//
//	rigline serve &
//	go run ./examples/cartpole 127.0.0.1:50051
//
// RIGLINE_TOKEN holds the token, if there is one.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"rigline.invalid/rigline"
)

// lean pushes each cart the way that its pole leans.
func lean(observations rigline.Batch) ([]int, error) {
	states, err := rigline.Tensor[float32](observations, "")
	actions := make([]int, len(states)/4)
	for row := range actions {
		if states[row*4+2] > 0 {
			actions[row] = 1
		}
	}
	return actions, err
}

func meanReturn(ctx context.Context, envs *rigline.VectorEnv) (float64, error) {
	steps, err := envs.Reset(ctx, rigline.Seeded(0, 1, 2, 3, 4, 5, 6, 7))
	total, episodes := 0.0, 0.0
	for err == nil && episodes < 16 {
		var actions []int
		if actions, err = lean(steps.Observations); err == nil {
			steps, err = envs.Step(ctx, actions)
		}
		for _, final := range steps.Finals {
			// A fault has no return, so it is left out.
			if final != nil && final.Facts.EnvReturn != nil {
				total += *final.Facts.EnvReturn
				episodes++
			}
		}
	}
	return total / episodes, err
}

func run(ctx context.Context, address string) error {
	rig, err := rigline.Connect(ctx, address, os.Getenv("RIGLINE_TOKEN"))
	if err != nil {
		return err
	}
	defer rig.Close()

	env := rigline.Environment{ID: "cartpole", Success: map[string]any{"return_at_least": 60}}
	options := rigline.CurriculumOptions{Environment: env, Seed: new(uint64(0))}
	curriculum, err := rig.Curriculum(ctx, "poles-in-go", options)
	if err != nil {
		return err
	}
	envs, err := curriculum.MakeVec(ctx, 8, rigline.SameStep)
	if err != nil {
		return err
	}
	defer envs.Close()
	mean, err := meanReturn(ctx, envs)
	if err != nil {
		return err
	}
	fmt.Printf("mean return: %.1f\n", mean)

	policy := rigline.Callback(func(_ context.Context, query rigline.Query) (any, error) {
		return lean(query.Observations)
	})
	report, err := curriculum.EndEpoch(ctx, policy, rigline.Round{MaxSteps: new(uint64(30_000))})
	if err != nil {
		return err
	}
	fmt.Printf("epoch %d: %d lessons. %s\n", report.Epoch, len(report.Accepted), report.Diagnosis.Summary)
	return nil
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: cartpole HOST:PORT")
	}
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
