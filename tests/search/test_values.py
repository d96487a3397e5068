import numpy as np

from vsrl.search.values import Regression, estimates

NO_WORDS = np.zeros(0)


def confirmed(outcomes, prior=1):
    added = {plan: Regression(0, prior) for plan in outcomes}
    for plan, each in outcomes.items():
        for outcome in each:
            added[plan].add(NO_WORDS, outcome)
    return {plan for plan, estimate in estimates(added, NO_WORDS, 2).items() if estimate.is_confirmed}


def test_plans_that_differ_only_in_their_last_constant_word_are_confirmed_together():
    before, after = (("locate()", f'scene("{word}")') for word in ("before", "after"))
    others = {('scene("after")',): [0.1], ("locate()", "seek(duration)"): [0.1]}
    assert confirmed({before: [0.5] * 9, after: [0.1]} | others) == {before, after}


def test_a_guess_needs_more_questions_than_a_copy():
    outcomes = {("seek(duration)",): [0.5] * 5}
    assert confirmed(outcomes, prior=1) and not confirmed(outcomes, prior=0.25)
