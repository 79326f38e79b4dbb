"""Which of two gears is the lower, as far as their efforts and prices can tell."""

from gearshift.models.gear import EFFORTS, Gear


def is_below(gear: Gear, other: Gear) -> bool:
    """Whether moving from `gear` to `other` is a move up.

    On one model that takes more effort, and a model's own effort counts as medium. Another model is taken
    to be a move up unless it is known to be the cheaper of the two.
    """
    if gear.model.handle == other.model.handle:
        return EFFORTS.index(gear.effort or "medium") < EFFORTS.index(other.effort or "medium")
    own, others = gear.model.price, other.model.price
    return not (own and others and own.base.output > others.base.output)
