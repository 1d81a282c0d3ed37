#include <cutlass/gemm/device/gemm.h>

// d = a * b, where a is m by k and d is m by n, both by rows, and b is k by n, by columns.
template <int TileM, int TileN>
cutlass::Status ampere_gemm(const __half *a, const __half *b, float *d, int m, int n, int k, cudaStream_t stream) {
    using cutlass::half_t;
    using cutlass::gemm::GemmShape;
    using namespace cutlass::layout;
    using Gemm = cutlass::gemm::device::Gemm<half_t, RowMajor, half_t, ColumnMajor, float, RowMajor, float,
                                             cutlass::arch::OpClassTensorOp, cutlass::arch::Sm80,
                                             GemmShape<TileM, TileN, 32>, GemmShape<64, 64, 32>, GemmShape<16, 8, 16>>;

    typename Gemm::Arguments arguments({m, n, k}, {(const half_t *)a, k}, {(const half_t *)b, k}, {d, n}, {d, n}, {1.0f, 0.0f});
    cutlass::Status status = Gemm::can_implement(arguments);
    return status == cutlass::Status::kSuccess ? Gemm()(arguments, nullptr, stream) : status;
}
