// The Go client's adapter for `rigline conformance`.
package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"reflect"
	"slices"
	"sync"
	"time"

	"rigline.invalid/rigline"
	"rigline.invalid/rigline/internal/plain"
	pb "rigline.invalid/rigline/riglinepb"
)

var modes = map[any]rigline.Autoreset{nil: rigline.NextStep, "same_step": rigline.SameStep, "disabled": rigline.Disabled}

// as gives the zero value for what is absent.
func as[T any](value any) T {
	typed, _ := value.(T)
	return typed
}

// number gives nil for what is absent.
func number[T int | uint32 | uint64 | float64](value any) *T {
	if value == nil {
		return nil
	}
	return new(reflect.ValueOf(value).Convert(reflect.TypeFor[T]()).Interface().(T))
}

func numbers[T int | uint64](list any) []T {
	return each(as[[]any](list), func(item any) T { return *number[T](item) })
}

func environmentOf(r object) rigline.Environment {
	return rigline.Environment{
		ID: as[string](r["env"]), Kwargs: as[object](r["env_kwargs"]), Wrappers: r["wrappers"],
		Success: r["success"], MaxEpisodeSteps: uint32(as[int64](r["max_episode_steps"])),
	}
}

func tasksOf(r object) *pb.TaskSelection {
	if r["seeds"] == nil {
		return nil
	}
	return rigline.Seeds(numbers[uint64](r["seeds"])...)
}

func policyOf(r object) rigline.Policy {
	named := as[object](r["policy"])
	if path := as[string](named["onnx"]); path != "" {
		model, err := os.ReadFile(path)
		if err != nil {
			log.Fatal(err)
		}
		return rigline.ONNX(model)
	}
	return rigline.Callback(func(_ context.Context, query rigline.Query) (any, error) {
		if message := as[string](named["fail"]); message != "" {
			return nil, errors.New(message)
		}
		actions := slices.Repeat([]any{named["constant"]}, len(query.Lanes))
		for row := 0; named["echo"] == true && row < len(actions); row++ {
			actions[row] = query.Observations.Row(row)
		}
		return actions, nil
	})
}

type adapter struct {
	client     *rigline.Client
	curriculum *rigline.Curriculum
	single     *rigline.Env
	vector     *rigline.VectorEnv
}

func (a *adapter) answer(ctx context.Context, r object) (_ object, err error) {
	switch r["op"] {
	case "connect":
		if a.client != nil {
			a.client.Close()
		}
		a.client, err = rigline.Connect(ctx, as[string](r["address"]), as[string](r["token"]))
		return nil, err
	case "describe":
		description, err := a.client.Describe(ctx, environmentOf(r))
		return showDescription(description), err
	case "tasks":
		tasks, err := a.client.Tasks(ctx, environmentOf(r))
		show := func(task rigline.Task) object { return object{"id": task.ID, "attributes": task.Attributes} }
		return object{"tasks": each(tasks, show)}, err
	case "open":
		return a.open(ctx, r)
	case "reset":
		return a.reset(ctx, r)
	case "step":
		if a.single != nil {
			return showRow(a.single.Step(ctx, as[[]any](r["actions"])[0]))
		}
		return showRows(a.vector.Step(ctx, r["actions"]))
	case "step_apart":
		return a.stepApart(ctx, numbers[int](r["lanes"]), as[[]any](r["actions"]))
	case "abandon":
		ctx, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		defer cancel()
		if _, err = a.vector.Step(ctx, []any{r["action"]}, *number[int](r["lane"])); errors.Is(err, context.DeadlineExceeded) {
			return nil, nil
		}
		return nil, err
	case "curriculum":
		options := rigline.CurriculumOptions{Environment: environmentOf(r), Seed: number[uint64](r["seed"])}
		if a.curriculum, err = a.client.Curriculum(ctx, as[string](r["name"]), options); err != nil {
			return nil, err
		}
		return showEpoch(a.curriculum.Epoch(ctx))
	case "set":
		return showEpoch(a.curriculum.Set(ctx, each(as[[]any](r["lessons"]), func(item any) rigline.Lesson {
			lesson := as[object](item)
			return rigline.Lesson{Wrappers: lesson["wrappers"], Tasks: tasksOf(lesson), Weight: number[float64](lesson["weight"])}
		})...))
	case "rollback":
		return showEpoch(a.curriculum.Rollback(ctx, *number[uint32](r["epoch"])))
	case "end_epoch":
		report, err := a.curriculum.EndEpoch(ctx, policyOf(r), rigline.Round{MaxSteps: number[uint64](r["max_steps"])})
		return object{"epoch": report.GetEpoch(), "held_out_success_rate": successRate(report.GetHeldOut())}, err
	case "evaluate":
		if r["curriculum"] == true {
			result, err := a.curriculum.Evaluate(ctx, policyOf(r), rigline.Scoring{})
			rates := each(result.GetEvaluations(), successRate)
			return object{"lesson_success_rates": rates, "held_out_episodes": result.GetHeldOut().GetEpisodes()}, err
		}
		result, err := a.client.Evaluate(ctx, environmentOf(r), tasksOf(r), policyOf(r), rigline.Scoring{})
		return object{"episodes": result.GetEpisodes(), "faults": result.GetFaults(), "success_rate": successRate(result)}, err
	}
	return object{"unsupported": true}, nil
}

func (a *adapter) open(ctx context.Context, r object) (_ object, err error) {
	a.single, a.vector = nil, nil
	switch lanes, drawn := number[int](r["lanes"]), r["curriculum"] == true; {
	case lanes == nil && drawn:
		a.single, err = a.curriculum.Make(ctx)
	case lanes == nil:
		a.single, err = a.client.Make(ctx, environmentOf(r))
	case drawn:
		a.vector, err = a.curriculum.MakeVec(ctx, *lanes, modes[r["autoreset"]])
	default:
		a.vector, err = a.client.MakeVec(ctx, environmentOf(r), *lanes, modes[r["autoreset"]])
	}
	if err != nil {
		return nil, err
	}
	if a.single != nil {
		return showDescription(a.single.Description), nil
	}
	return showDescription(a.vector.Description), nil
}

func (a *adapter) reset(ctx context.Context, r object) (object, error) {
	start := rigline.Start{
		Seeds:   each(as[[]any](r["seeds"]), number[uint64]),
		Options: as[object](r["options"]),
		Groups:  each(as[[]any](r["groups"]), as[string]),
	}
	if a.single != nil {
		return showRow(a.single.Reset(ctx, start))
	}
	return showRows(a.vector.Reset(ctx, start, numbers[int](r["lanes"])...))
}

func (a *adapter) stepApart(ctx context.Context, lanes []int, actions []any) (object, error) {
	rows, errs := make([]object, len(lanes)), make([]error, len(lanes))
	var all sync.WaitGroup
	for i, lane := range lanes {
		all.Go(func() {
			var steps rigline.Steps
			if steps, errs[i] = a.vector.Step(ctx, actions[i:i+1], lane); errs[i] == nil {
				rows[i] = showStep(steps.Row(0))
			}
		})
	}
	all.Wait()
	return object{"rows": rows}, errors.Join(errs...)
}

func main() {
	var a adapter
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		request, err := plain.Unmarshal(lines.Text())
		if err != nil {
			log.Fatal(err)
		}
		answer, err := a.answer(context.Background(), as[object](request))
		if err != nil {
			answer = object{"error": object{"code": cmp.Or(rigline.CodeOf(err), "policy"), "message": err.Error()}}
		}
		text, err := plain.Marshal(answer)
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(text)
	}
}
