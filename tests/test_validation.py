"""Validation plays no more episodes than it needs to choose a policy."""

from contextlib import closing

from reacharm.agents.agent import Setup
from reacharm.common.workers import Host
from reacharm.experiments.classical import Classical
from reacharm.experiments.problems.arm_problem import ROUND, ArmProblem
from reacharm.experiments.runs.plan import make_plan


def test_a_policy_that_can_only_tie_with_a_solved_one_plays_on_only_if_it_is_more_precise():
    plan = make_plan({"agent": "classical", "validation_episodes": 2 * ROUND, "episode_seconds": 2.0})
    with closing(ArmProblem(plan, [Host()])) as problem:
        agent = Classical(plan, Setup(problem.observation_space, problem.action_space))
        first = problem.validate(agent, None)
        assert first.solved
        error = problem.validate(agent, first._replace(rank=[*first.rank[:2], 0.0])).metrics["median_error_m"]
        for rivals_error, episodes, wins in (0.001, 2 * ROUND, True), (error / 0.95, ROUND, False):
            rival = first._replace(rank=[*first.rank[:2], -rivals_error])
            score = problem.validate(agent, rival)
            assert (score.metrics["episodes"], score.rank >= rival.rank) == (episodes, wins)
