"""Compares slices and statistics with NumPy's on seeded random tensors, and counts the comparisons."""

import json
import sys
from collections import Counter

import grpc
import numpy as np
from clients.ipfrs import DTYPES, NAMES, TensorServiceStub, pb, put

rng = np.random.default_rng(4)
stub = TensorServiceStub(grpc.insecure_channel(json.load(sys.stdin)["address"]))
compared = Counter()


def random_array(dtype, shape):
    if dtype == "bool":
        return np.asarray(rng.random(shape) < 0.3)
    if "int" in dtype:
        info = np.iinfo(dtype)
        # Small whole numbers fall on the edges of bins.
        low, high = (info.min, info.max) if rng.random() < 0.5 else (0, 30)
        return np.asarray(rng.integers(low, high, shape, dtype, endpoint=True))
    array = np.asarray(rng.normal(rng.choice([0, 1e9 if dtype == "float64" else 100]), 3, shape)).astype(dtype)
    if array.size and rng.random() < 0.25:
        array.flat[rng.integers(array.size, size=2)] = rng.choice([np.nan, np.inf, -np.inf], 2)
    return array


def random_range(size):
    bounds = {"start": rng.integers(size // 2 + 2), "end": rng.integers(size // 2, size + 3), "step": rng.integers(1, 5)}
    return {key: int(value) for key, value in bounds.items() if rng.random() < 0.6}


def check_slice(array, cid, ranges):
    expected = array[(*(slice(r.get("start"), r.get("end"), r.get("step")) for r in ranges), ...)]
    request = pb.SliceTensorRequest(cid=cid, ranges=ranges, format=pb.TENSOR_FORMAT_RAW)
    streamed = [reply.chunk for reply in stub.StreamTensors(iter([pb.TensorStreamRequest(slice=request)]))]
    for chunks in (list(stub.SliceTensor(request)), streamed):
        metadata = chunks[0].metadata
        found = (NAMES[metadata.dtype], tuple(metadata.shape), b"".join(chunk.data for chunk in chunks))
        assert found == (array.dtype.name, expected.shape, expected.tobytes()), (array.dtype, array.shape, ranges)
    compared["slices"] += 1


def check_statistics(array, cid, bins):
    values = array.astype(np.float64).ravel()
    finite = values[np.isfinite(values)]
    case = f"{array.dtype} {array.shape} in {bins} bins"
    request = pb.GetTensorStatsRequest(cid=cid, compute_histogram=True, num_bins=bins)
    try:
        counts, edges = np.histogram(finite, bins or 10)
    except ValueError:
        try:
            stub.GetTensorStats(request)
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.INVALID_ARGUMENT, case
        else:
            raise AssertionError(f"NumPy refuses {case}")
    else:
        histogram = stub.GetTensorStats(request).histogram
        assert (list(histogram.counts), list(histogram.bin_edges)) == (counts.tolist(), edges.tolist()), case
    found = stub.GetTensorStats(pb.GetTensorStatsRequest(cid=cid))
    with np.errstate(invalid="ignore"):
        low, high, mean, std = [f(values) if values.size else np.nan for f in (np.min, np.max, np.mean, np.std)]
    np.testing.assert_equal([found.num_elements, found.min, found.max], [values.size, low, high], case)
    np.testing.assert_allclose(found.mean, mean, rtol=0, atol=1e-14 * np.abs(finite).max(initial=0), err_msg=case)
    np.testing.assert_allclose(found.std_dev, std, rtol=1e-8, err_msg=case)
    compared["statistics"] += 1


for dtype in DTYPES:
    shapes = [(), (0, 3), (3, 400, 301), *(tuple(rng.integers(1, 9, rng.integers(1, 5))) for _ in range(12))]
    for shape in shapes:
        array = random_array(dtype, shape)
        cid = put(stub, array)
        for axes in (len(shape), len(shape), rng.integers(len(shape) + 1)):
            check_slice(array, cid, [random_range(size) for size in shape[:axes]])
        check_statistics(array, cid, int(rng.integers(1, 60)) if rng.random() < 0.7 else None)

print(json.dumps(compared))
