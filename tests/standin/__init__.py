"""A strict stand-in for CuPy, so that the GPU code path is tested on machines without a GPU.

It computes with NumPy, and refuses what CuPy 14 refuses. It also refuses what CuPy lets pass
although it is a bug: `np.exp(device_array)`, `cupy.sum(host_array)`, an overlapping copy. Its
`empty` arrays hold NaN. It says nothing about speed, or about rounding on a real GPU.

The fixtures in conftest.py install `cupy` below as sys.modules["cupy"]. `cupy.counts` holds:

    calls      operations that would launch work on the device (taking a view is not one)
    uploads    copies from the host to the device
    downloads  copies from the device to the host: .get(), float(), bool(), printing, ...
    syncs      waits for the device: every download, synchronize(), nonzero(), a[mask], ...
    values_up, values_down  the numbers in the arrays that were copied, index arrays apart

and `cupy.counts.reset()` sets them to zero.
"""

from tests.standin.namespace import cupy

__all__ = ["cupy"]
