"""Score reports line up on a terminal."""

import numpy as np

from knncli.render.scores import confusion_lines


def test_a_wide_character_takes_two_cells():
    lines = confusion_lines(np.array([[120, 3], [4, 56]]), np.array(["猫", "dog"], object))
    assert lines == [
        "actual \\ predicted   猫  dog",
        "猫                  120    3",
        "dog                   4   56",
    ]
