"""Names for the array types that the stages pass around."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

F32 = NDArray[np.float32]
F64 = NDArray[np.float64]
I8 = NDArray[np.int8]
I32 = NDArray[np.int32]
I64 = NDArray[np.int64]
U8 = NDArray[np.uint8]
U32 = NDArray[np.uint32]
Mask = NDArray[np.bool_]

# A structured array, and one of its elements. In a kernel the fields are attributes, which NumPy's types do not know.
Records = Any
Record = Any
