"""Search XGBoost's settings with Ray Tune, on generated data. Trials that fall behind are stopped early."""

import argparse
import os
from typing import Any

import numpy as np
import xgboost
from ray import tune
from ray.tune.schedulers import ASHAScheduler

ROUNDS = 30


def rings(count: int, seed: int) -> xgboost.DMatrix:
    """Points inside a circle against those outside, among columns of noise."""
    points = np.random.default_rng(seed).normal(size=(count, 8))
    return xgboost.DMatrix(points, label=np.hypot(points[:, 0], points[:, 1]) < 1.18)


def trial(settings: dict[str, Any]) -> None:
    learned, held_out = rings(4000, seed=1), rings(1000, seed=2)
    booster = None
    for __ in range(ROUNDS):
        booster = xgboost.train(
            {"objective": "binary:logistic", "nthread": 1, **settings}, learned, 1, xgb_model=booster
        )
        is_right = (booster.predict(held_out) > 0.5) == held_out.get_label()
        tune.report({"accuracy": float(is_right.mean())})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=10)
    space = {"max_depth": tune.randint(1, 9), "eta": tune.loguniform(0.01, 0.5), "subsample": tune.uniform(0.5, 1)}
    search = tune.TuneConfig(
        metric="accuracy",
        mode="max",
        num_samples=parser.parse_args().trials,
        scheduler=ASHAScheduler(max_t=ROUNDS, grace_period=5),
        reuse_actors=True,
    )
    place = tune.RunConfig(storage_path=os.environ["RACKRAIL_WORK"], verbose=0)
    results = tune.Tuner(trial, param_space=space, tune_config=search, run_config=place).fit()
    if results.errors:
        raise results.errors[0]
    best = results.get_best_result()
    print(f"Best of {len(results)} trials: accuracy {best.metrics['accuracy']:.3f} with {best.config}")


if __name__ == "__main__":
    main()
