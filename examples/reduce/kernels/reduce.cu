namespace ops {

enum class Op : unsigned char { Sum, Max };

struct Params {
    size_t columns;
    Op op;
};

/// One block of `Threads` threads reduces one row, which must not be empty.
template <class T, int Threads>
__global__ void __launch_bounds__(Threads) reduce(const T *src, T *dst, Params params) {
    __shared__ T partial[Threads];
    auto combine = [&](T a, T b) { return params.op == Op::Sum ? a + b : max(a, b); };
    const T *row = src + blockIdx.x * params.columns;
    T own = params.op == Op::Sum ? T(0) : row[0];
    for (size_t i = threadIdx.x; i < params.columns; i += Threads) own = combine(own, row[i]);
    partial[threadIdx.x] = own;
    for (int half = Threads / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half) partial[threadIdx.x] = combine(partial[threadIdx.x], partial[threadIdx.x + half]);
    }
    if (threadIdx.x == 0) dst[blockIdx.x] = partial[0];
}

} // namespace ops
