import math

import numpy as np
import pytest

import benchlib as bl


@pytest.mark.parametrize("score", [4, -0.1, 100, math.nan, math.inf, "0.5", [1]])
def test_a_score_outside_0_to_1_is_refused(score):
    with pytest.raises(bl.BenchlibError, match="from 0 to 1"):
        bl.Grade(bl.Status.JUDGED, score=score)


@pytest.mark.parametrize("status", [True, False, 1, 0.5, None, "partial", np.True_])
def test_what_is_no_status_is_refused(status):
    with pytest.raises(bl.BenchlibError, match="Choose from: correct, wrong"):
        bl.Grade(status)


def test_what_was_not_measured_takes_no_score():
    assert bl.Grade(bl.Status.NOT_MEASURED).score is None
    with pytest.raises(bl.BenchlibError, match="no score"):
        bl.Grade(bl.Status.NOT_MEASURED, score=0)


def test_a_status_may_be_text_and_a_score_any_real_number():
    assert bl.Grade("correct") == bl.Grade(bl.Status.CORRECT, score=1.0)
    assert bl.Grade("judged", score=np.float32(0.25)).score == 0.25
    assert bl.Grade("judged", score=True).score == 1.0
