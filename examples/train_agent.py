"""Train a PPO agent to buy power ahead on `daily`, and compare it with the built-in policies.

    pip install ".[gym]" stable-baselines3
    python examples/train_agent.py

The settings are a first try, not the result of a search.
"""

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

import cran_opt as co

STEPS = 40_000
TEST_SEEDS = 20


def train() -> PPO:
    """Episodes of two days, each with new terminals and weather, and none with a test seed."""

    def make() -> gymnasium.Env:
        return co.Env("daily", links="all", slots=48)

    # A purchase affects only its own slot's bill, so there is no future to discount.
    envs = VecNormalize(DummyVecEnv([make] * 8), norm_obs=False, gamma=0)
    network = {"log_std_init": -1}
    model = PPO("MlpPolicy", envs, gamma=0, n_steps=128, policy_kwargs=network, seed=1000)
    return model.learn(STEPS)


if __name__ == "__main__":
    torch.set_num_threads(1)
    network = train().policy

    def act(observation):
        return network.predict(observation, deterministic=True)[0]

    agent = co.Env("daily").as_policy(act, name="ppo")
    policies = ["none", "cmab", "forecast", agent]
    study = co.sweep("daily", policies, seeds=TEST_SEEDS, links="all", progress=True)
    print(study)
    print(study.summary("forecast")[["policy", "saving", "saving_low", "saving_high"]])
