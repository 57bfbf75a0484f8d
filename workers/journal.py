"""What the model has answered so far.

Methods repeat themselves given the same scores, so this is all that a measurement needs to resume.
"""

from typing import Any

from numpy.typing import NDArray

Journal = dict[str, NDArray[Any]]
