"""How many cells it takes to capture some of a rare type."""

import numpy as np
from scipy.stats import nbinom

from .._arguments import number, whole_number


def cells_to_capture(n_rare: int, *, share: float, certainty: float = 0.95, n_donors: int = 1) -> int:
    """The fewest cells that hold so many of a type. It is exact for cells that are drawn independently.

    Parameters
    ----------
    n_rare
        The cells of the type that are wanted.
    share
        The type's share of the cells.
    certainty
        The chance of getting at least `n_rare`.
    n_donors
        With several, the answer is the cells of each donor for every one of them to have `n_rare`. For so many in
        all the donors together, leave this at 1 and divide the answer among them.

    Returns
    -------
    The number of cells, of all types.

    Examples
    --------
    >>> cells_to_capture(10, share=0.01), cells_to_capture(10, share=0.01, n_donors=20)
    (1568, 2107)
    """
    n_rare = whole_number("n_rare", n_rare, minimum=1, limit=10**6)
    n_donors = whole_number("n_donors", n_donors, minimum=1, limit=10**6)
    if not 1e-9 <= number("share", share) <= 1:
        raise ValueError(f"share must lie from 1e-9 to 1, not {share}")
    if not 1e-9 <= number("certainty", certainty) < 1:
        raise ValueError(f"certainty must lie from 1e-9 to below 1, not {certainty}")
    # The other cells that come before the last of the type are negative binomial.
    return n_rare + int(nbinom.isf(-np.expm1(np.log(certainty) / n_donors), n_rare, share))
